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

/* A store to an aligned vector that may bypass the caches. stream_fence() publishes such stores. */
INLINE void vf32_stream(float *to, vf32 x) { __builtin_memcpy(to, &x, sizeof x); }
INLINE void stream_fence(void) {}
