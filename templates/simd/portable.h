/* The vocabulary in plain C, for any CPU. It is also the definition that the other headers follow. */
#pragma once

#include "simd/four_lanes.h"

/* a * b + c, with one rounding where HAS_FMA and two elsewhere. */
#define HAS_FMA 0
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }

INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}

INLINE bool vmask_all(vmask mask) { return mask[0] & mask[1] & mask[2] & mask[3]; }

/* NaN in x passes through; the bound must be a number. */
INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return vf32_select(bound < x, bound, x); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return vf32_select(bound > x, bound, x); }

INLINE vf32 vf32_sqrt(vf32 x) {
  return (vf32){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

/* To whole numbers, with the sign of x also on a zero. `round` takes ties to even. */
INLINE vf32 with_sign_of(vf32 x, vf32 whole) { return (vf32)((vu32)whole | ((vu32)x & 0x80000000u)); }
INLINE vf32 vf32_round(vf32 x) {
  const vf32 size = (vf32)((vu32)x & 0x7fffffffu);
  return with_sign_of(x, vf32_select(size < 0x1p23f, size + 0x1p23f - 0x1p23f, size));
}
INLINE vf32 vf32_floor(vf32 x) {
  const vf32 nearest = vf32_round(x);
  return vf32_select(nearest > x, nearest - 1.0f, nearest);
}
INLINE vf32 vf32_ceil(vf32 x) { return -vf32_floor(-x); }
INLINE vf32 vf32_trunc(vf32 x) { return with_sign_of(x, vf32_floor((vf32)((vu32)x & 0x7fffffffu))); }

/* Words that exist only where each is one instruction. They imply HAS_FMA.
 *
 *   vf32_lookup(table, index)    table[index % 32]
 *   vf32_scale(x, n)             x * 2^floor(n), rounded once; 0 or infinity for a NaN x if n is infinite
 *   vf32_exponent(x)             floor(log2|x|), of denormals too
 *   vf32_mantissa(x)             x / 2^exponent, in [1, 2); 1 or -1 for zeros and infinity, NaN below zero
 *   vf32_reciprocal_estimate(x)  1 / x, to 14 bits
 *   vf32_rsqrt_estimate(x)       1 / sqrt(x), to 14 bits
 *   vf32_cap(x, bound)           min(x, bound), but the bound for a NaN x
 */
#define HAS_TABLE_MATH 0

/* A store to an aligned vector that may bypass the caches. stream_fence() publishes such stores. */
INLINE void vf32_stream(float *to, vf32 x) { __builtin_memcpy(to, &x, sizeof x); }
INLINE void stream_fence(void) {}
