/* The exponential. */
#pragma once

#include "math/tools.h"

INLINE vf32 vf32_exp(vf32 x) {
#if HAS_TABLE_MATH
  x = vf32_at_least(x, vf32_splat(-200));
  const vf32 steps = times_plus(x, 1.44269504f, vf32_splat(ROUNDER / 32)), n = steps - ROUNDER / 32;
  const vf32 r = times_plus(n, 1.9046543e-9f, times_plus(n, -0.693147182f, x));
  const vf32 step = vf32_lookup(EXP_STEPS, (vu32)steps);
  return vf32_scale(vf32_fma(step, r * POLYNOMIAL(r, EXP_FINE), step), n);
#else
  x = vf32_clamp(x, vf32_splat(-150), vf32_splat(150));
  const vf32 steps = times_plus(x, 1.44269504f, vf32_splat(ROUNDER)), n = steps - ROUNDER;
  const vf32 r = times_plus(n, -1.42860682e-6f, times_plus(n, -0x1.62e4p-1f, x));
  const vu32 half = (vu32)steps >> 1 << 23, rest = ((vu32)steps << 23) - half;
  return vf32_fma(r, POLYNOMIAL(r, EXP), vf32_splat(1)) * (vf32)(half + 0x3f800000) * (vf32)(rest + 0x3f800000);
#endif
}
