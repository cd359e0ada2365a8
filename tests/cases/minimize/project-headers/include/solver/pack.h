#pragma once
#include "config.h"

struct Pack {
  static SOLVER_INLINE float spread(float value, int lane) {
    typedef SOLVER_VECTOR(float, LANES) Lanes;
    Lanes lanes{};
    lanes[0] = value;
    return lanes[lane % LANES];
  }
};
