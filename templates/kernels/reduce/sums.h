/* Long sums. A few terms are added in float32, then carried in float64, so errors do not grow with length. */
#pragma once

#include "simd/vector.h"

enum { TERMS_PER_CARRY = 8 };

typedef double vf64 __attribute__((vector_size(4 * LANES)));

/* Two registers. Given one vector of twice the width, GCC takes it apart on the stack. */
typedef struct {
  vf64 low, high;
} vsum;

INLINE vsum vsum_zero(void) { return (vsum){{0}, {0}}; }

INLINE void carry(vsum *total, vf32 terms) {
  typedef double wide_vf64 __attribute__((vector_size(8 * LANES)));
  const union {
    wide_vf64 whole;
    vsum halves;
  } wide = {__builtin_convertvector(terms, wide_vf64)};
  total->low += wide.halves.low;
  total->high += wide.halves.high;
}

INLINE vf32 scaled_sum(const vsum *total, double factor) {
  typedef float half_vf32 __attribute__((vector_size(2 * LANES)));
  const union {
    half_vf32 halves[2];
    vf32 whole;
  } parts = {{__builtin_convertvector(total->low * factor, half_vf32),
              __builtin_convertvector(total->high * factor, half_vf32)}};
  return parts.whole;
}

INLINE double sum_of_lanes(const vsum *total) {
  typedef double pair __attribute__((vector_size(16)));
  union {
    vf64 whole;
    pair pairs[LANES / 4];
  } parts = {total->low + total->high};
#pragma GCC unroll 4
  for (int half = LANES / 8; half; half /= 2)
#pragma GCC unroll 4
    for (int i = 0; i < half; i++) parts.pairs[i] += parts.pairs[i + half];
  return parts.pairs[0][0] + parts.pairs[0][1];
}

INLINE vmask first_lanes(size_t count) {
  static const float indices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vf32_less(vf32_load(indices), vf32_splat((float)count));
}

INLINE size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }
