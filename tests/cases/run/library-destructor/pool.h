#pragma once

struct Registry {
  int live = 0;
  int peak = 0;
};

void pool_attach(Registry **registry);
int pool_take(int count);
