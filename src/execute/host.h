// What CUDA gives a kernel, in plain C++. The threads of a block take turns, each until its next barrier.
#include <stdio.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __host__
#define __shared__ static
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline

static struct { unsigned x; } threadIdx, blockDim;

namespace block {
using Kernel = void (*)(unsigned long *in, unsigned long *out);
static ucontext_t scheduler, contexts[64];
static bool has_exited[64];
static Kernel kernel;
static unsigned long *inputs, *outputs;

inline void yield() { swapcontext(&contexts[threadIdx.x], &scheduler); }

inline void run(Kernel to_run, unsigned threads, unsigned long *in, unsigned long *out) {
  static char stacks[64][1 << 19];
  kernel = to_run, inputs = in, outputs = out, blockDim.x = threads;
  for (unsigned t = 0; t < threads; t++) {
    getcontext(&contexts[t]);
    contexts[t].uc_stack = {stacks[t], 0, sizeof stacks[t]}, contexts[t].uc_link = &scheduler, has_exited[t] = false;
    makecontext(&contexts[t], [] { kernel(inputs, outputs), has_exited[threadIdx.x] = true; }, 0);
  }
  for (unsigned running = threads; running;)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
      if (!has_exited[threadIdx.x]) swapcontext(&scheduler, &contexts[threadIdx.x]), running -= has_exited[threadIdx.x];
}

// Folds the values of the threads in this one's group of `width`. `step` also gets each one's place in the group.
template <class R, class T, class F> R fold(unsigned width, R result, T own, F step) {
  static T all[64];
  all[threadIdx.x] = own;
  yield();
  for (unsigned t = 0; t < blockDim.x; t++)
    if (t / width == threadIdx.x / width) result = step(result, all[t], t % width);
  yield();
  return result;
}

template <class T> T shuffle(T own, unsigned lane, unsigned width) {
  return fold(width, own, own, [=](T result, T other, unsigned at) { return at == lane ? other : result; });
}

template <class T> T exchange(T *place, T value) { T old = *place; return *place = value, old; }
}  // namespace block

template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long)a * b >> 32; }
inline int __mulhi(int a, int b) { return (int)((long)a * b >> 32); }
inline unsigned long __umul64hi(unsigned long a, unsigned long b) { return (unsigned __int128)a * b >> 64; }
inline long __mul64hi(long a, long b) { return (long)((__int128)a * b >> 64); }
inline unsigned __funnelshift_l(unsigned lo, unsigned hi, unsigned s) { return ((unsigned long)hi << 32 | lo) << s % 32 >> 32; }
inline unsigned __funnelshift_r(unsigned lo, unsigned hi, unsigned s) { return ((unsigned long)hi << 32 | lo) >> s % 32; }
inline unsigned __brev(unsigned x) {
  unsigned r = 0;
  for (int i = 0; i < 32; i++) r |= (x >> i & 1) << (31 - i);
  return r;
}
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned s) {
  unsigned r = 0;
  for (int i = 0; i < 4; i++) r |= (unsigned)(((unsigned long)y << 32 | x) >> 8 * (s >> 4 * i & 7) & 255) << 8 * i;
  return r;
}

inline void __syncthreads() { block::yield(); }
inline int __syncthreads_count(int vote) { return block::fold(64, 0, !!vote, [](int n, bool v, unsigned) { return n + v; }); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline unsigned __ballot_sync(unsigned, int vote) { return block::fold(32, 0u, !!vote, [](unsigned m, bool v, unsigned at) { return m | (unsigned)v << at; }); }
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <class T> unsigned __match_any_sync(unsigned, T own) { return block::fold(32, 0u, own, [=](unsigned m, T v, unsigned at) { return m | (unsigned)(v == own) << at; }); }
template <class T> T __shfl_sync(unsigned, T own, unsigned lane, unsigned width = 32) { return block::shuffle(own, lane % width, width); }
template <class T> T __shfl_up_sync(unsigned, T own, unsigned by, unsigned width = 32) { return block::shuffle(own, threadIdx.x % width - by, width); }
template <class T> T __shfl_down_sync(unsigned, T own, unsigned by, unsigned width = 32) { return block::shuffle(own, threadIdx.x % width + by, width); }
template <class T> T __shfl_xor_sync(unsigned, T own, unsigned bits, unsigned width = 32) {
  unsigned lane = threadIdx.x % 32;
  return block::shuffle(own, (lane ^ bits) / width > lane / width ? lane : lane ^ bits, 32);
}
inline unsigned __reduce_add_sync(unsigned, unsigned own) { return block::fold(32, 0u, own, [](unsigned r, unsigned v, unsigned) { return r + v; }); }
inline unsigned __reduce_xor_sync(unsigned, unsigned own) { return block::fold(32, 0u, own, [](unsigned r, unsigned v, unsigned) { return r ^ v; }); }
template <class T> T __reduce_min_sync(unsigned, T own) { return block::fold(32, own, own, [](T r, T v, unsigned) { return min(r, v); }); }
template <class T> T __reduce_max_sync(unsigned, T own) { return block::fold(32, own, own, [](T r, T v, unsigned) { return max(r, v); }); }
template <class T> T atomicAdd(T *place, T value) { return block::exchange<T>(place, 0ul + *place + value); }
template <class T> T atomicMin(T *place, T value) { return block::exchange(place, min(*place, value)); }
template <class T> T atomicMax(T *place, T value) { return block::exchange(place, max(*place, value)); }
template <class T> T atomicOr(T *place, T value) { return block::exchange(place, *place | value); }
template <class T> T atomicXor(T *place, T value) { return block::exchange(place, *place ^ value); }
