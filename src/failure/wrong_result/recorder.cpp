// Linked into a program with the linker's --wrap. Appends a line of JSON to the file `launches` for each kernel
// launch: its parameters, and the allocations that they point into as they were before it and after it.
#include <dlfcn.h>

#include <cstddef>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

namespace {

struct Dim3 {
  unsigned x, y, z;
};

struct Buffer {
  unsigned long long base;
  std::size_t size;
  std::string before;
};

using Launcher = int(const void *, Dim3, Dim3, void **, std::size_t, void *);

constexpr std::size_t kLargestBuffer = 1 << 20;
constexpr std::size_t kMostText = 64 << 20;

// Calls the driver, which the runtime has loaded. Gives whether that went well.
template <class... Arguments> bool driver(const std::string &name, Arguments... arguments) {
  static void *library = dlopen("libcuda.so.1", RTLD_NOW);
  auto function = reinterpret_cast<int (*)(Arguments...)>(library ? dlsym(library, name.c_str()) : nullptr);
  return function && function(arguments...) == 0;
}

std::string list(const void *bytes, std::size_t size) {
  std::string text = "[";
  for (std::size_t at = 0; at < size; ++at)
    text += (at ? "," : "") + std::to_string(static_cast<const unsigned char *>(bytes)[at]);
  return text + "]";
}

std::string contents(const Buffer &buffer) {
  std::vector<unsigned char> bytes(buffer.size <= kLargestBuffer ? buffer.size : 0);
  bool is_read = !bytes.empty() && driver("cuCtxSynchronize") &&
                 driver("cuMemcpyDtoH_v2", bytes.data(), buffer.base, bytes.size());
  return is_read ? list(bytes.data(), bytes.size()) : "null";
}

std::string parameter(const void *bytes, std::size_t size, std::vector<Buffer> &buffers) {
  std::string text = "{\"bytes\":" + list(bytes, size);
  unsigned long long address = 0;
  Buffer buffer{};
  if (size == sizeof address) std::memcpy(&address, bytes, size);
  if (address && driver("cuMemGetAddressRange_v2", &buffer.base, &buffer.size, address)) {
    std::size_t index = 0;
    while (index < buffers.size() && buffers[index].base != buffer.base) ++index;
    if (index == buffers.size()) buffers.push_back({buffer.base, buffer.size, contents(buffer)});
    text += ",\"target\":[" + std::to_string(index) + "," + std::to_string(address - buffer.base) + "]";
  }
  return text + "}";
}

// `family` starts the names of the driver's functions for `handle`.
int record(const std::string &family, const void *handle, Launcher *launcher, const void *kernel, Dim3 grid, Dim3 block,
           void **arguments, std::size_t shared, void *stream) {
  static std::size_t written = 0;
  const char *name = nullptr;
  if (written > kMostText || !handle || !driver(family + "GetName", &name, handle))
    return launcher(kernel, grid, block, arguments, shared, stream);
  auto shape = [](Dim3 size) {
    return "[" + std::to_string(size.x) + "," + std::to_string(size.y) + "," + std::to_string(size.z) + "]";
  };
  std::string text = "{\"symbol\":\"" + std::string(name) + "\",\"grid\":" + shape(grid) + ",\"block\":" + shape(block) +
                     ",\"shared\":" + std::to_string(shared) + ",\"parameters\":[";
  std::vector<Buffer> buffers;
  std::size_t offset = 0, size = 0;
  for (std::size_t index = 0; driver(family + "GetParamInfo", handle, index, &offset, &size); ++index)
    text += (index ? "," : "") + parameter(arguments[index], size, buffers);
  int status = launcher(kernel, grid, block, arguments, shared, stream);
  text += "],\"buffers\":[";
  for (const Buffer &buffer : buffers)
    text += (&buffer == buffers.data() ? "{" : ",{") + ("\"before\":" + buffer.before + ",\"after\":" + contents(buffer) + "}");
  text += "]}\n";
  if (std::FILE *file = std::fopen("launches", "a")) {
    written += std::fwrite(text.data(), 1, text.size(), file);
    std::fclose(file);
  }
  return status;
}

} // namespace

// The linker chooses these names. Each release has only some of the functions.
// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
extern "C" __attribute__((weak)) int __real_cudaGetFuncBySymbol(void **, const void *);

static const void *function_of(const void *stub) {
  void *function = nullptr;
  if (__real_cudaGetFuncBySymbol) __real_cudaGetFuncBySymbol(&function, stub);
  return function;
}

#define WRAP(name, family, handle)                                                                                     \
  extern "C" __attribute__((weak)) Launcher __real_##name;                                                             \
  extern "C" int __wrap_##name(const void *kernel, Dim3 grid, Dim3 block, void **arguments, std::size_t shared,        \
                               void *stream) {                                                                         \
    return record(family, handle, __real_##name, kernel, grid, block, arguments, shared, stream);                      \
  }

WRAP(cudaLaunchKernel, "cuFunc", function_of(kernel))
WRAP(cudaLaunchKernel_ptsz, "cuFunc", function_of(kernel))
WRAP(__cudaLaunchKernel, "cuKernel", kernel)
WRAP(__cudaLaunchKernel_ptsz, "cuKernel", kernel)
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
