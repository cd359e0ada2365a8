#include "pool.h"

__global__ void clear(int *blocks) { blocks[threadIdx.x] = 0; }

class Pool {
 public:
  void attach(Registry **registry) { registry_ = registry; }
  int take(int count) {
    taken_ += count;
    (*registry_)->live += count;
    if ((*registry_)->live > (*registry_)->peak) (*registry_)->peak = (*registry_)->live;
    return taken_;
  }
  // Runs when the library is unloaded, after main has given up its registry.
  ~Pool() {
    if (registry_) (*registry_)->live -= taken_;
  }

 private:
  Registry **registry_ = nullptr;
  int taken_ = 0;
};

static Pool pool;

void pool_attach(Registry **registry) { pool.attach(registry); }
int pool_take(int count) { return pool.take(count); }
