/* All that a user's template finds declared. docs/templates.md lists the public part. */
#pragma once

#include <math.h>
#include <string.h>

#include "math/functions.h"
#include "simd/integers.h"

/* Across the lanes, as a tree. The maximum and the minimum are NaN if any lane is. */
#define ACROSS_LANES(name, combine)                                           \
  INLINE float name(vf32 x) {                                                 \
    _Pragma("GCC unroll 4") for (int half = LANES / 2; half; half /= 2) {     \
      vf32 upper = x;                                                         \
      _Pragma("GCC unroll 8") for (int i = 0; i < half; i++) upper[i] = x[i + half]; \
      x = combine(x, upper);                                                  \
    }                                                                         \
    return x[0];                                                              \
  }

ACROSS_LANES(vf32_reduce_add, vf32_add)
ACROSS_LANES(vf32_reduce_max, vf32_maximum)
ACROSS_LANES(vf32_reduce_min, vf32_minimum)
#undef ACROSS_LANES

INLINE int32_t vi32_reduce_add(vi32 x) {
  uint32_t sum = 0;
  for (int i = 0; i < LANES; i++) sum += (uint32_t)x[i];
  return (int32_t)sum;
}

/* Older compilers only warn of these, and the code then fails to load or computes nonsense. */
#pragma GCC diagnostic error "-Wimplicit-function-declaration"
#pragma GCC diagnostic error "-Wincompatible-pointer-types"
#pragma GCC diagnostic error "-Wint-conversion"
