/* Long sums. A few terms are added in float32, then carried in float64, so errors do not grow with length. */
#pragma once

#include "simd/vector.h"

enum { TERMS_PER_CARRY = 8 };

/* Twice as wide as a register, so it is only ever passed by address. */
typedef double vsum __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

INLINE void carry(vsum *total, vf32 terms) { *total += __builtin_convertvector(terms, vsum); }

INLINE double sum_of_lanes(const vsum *total) {
  typedef double pair __attribute__((vector_size(16)));
  union {
    vsum whole;
    pair pairs[LANES / 2];
  } parts = {*total};
#pragma GCC unroll 4
  for (int half = LANES / 4; half; half /= 2)
#pragma GCC unroll 4
    for (int i = 0; i < half; i++) parts.pairs[i] += parts.pairs[i + half];
  return parts.pairs[0][0] + parts.pairs[0][1];
}

INLINE size_t at_most(size_t count, size_t limit) { return count < limit ? count : limit; }
