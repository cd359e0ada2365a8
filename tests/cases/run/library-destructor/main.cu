#include <cstdio>
#include <cstdlib>

#include "pool.h"

static Registry *registry;

int main(int count, char **words) {
  registry = new Registry;
  pool_attach(&registry);
  int rounds = count > 1 ? std::atoi(words[1]) : 0;
  for (int round = 0; round < rounds; ++round) pool_take(round + 1);
  std::printf("peak %d\n", registry->peak);
  delete registry;
  registry = nullptr;
}
