/* sinh, cosh and tanh. */
#pragma once

#include "math/exponential.h"

struct hyperbolic {
  vf32 sinh, cosh;
};

/* Of |x| = n ln(2) + r, by the addition theorems. Halved at first, because 2^n overflows too soon. */
INLINE struct hyperbolic sinh_and_cosh(vf32 x) {
  const struct exp_reduction e = exp_reduce(vf32_at_most(vf32_abs(x), vf32_splat(89.6f)));
  const vf32 up = power_of_two(e.rounded, -2), down = power_of_two(ROUNDER - vf32_at_most(e.n, vf32_splat(30)), -2);
  const vf32 sinh_n = up - down, cosh_n = up + down, square = e.r * e.r;
  const vf32 sinh_r = vf32_fma(square * e.r, POLYNOMIAL(square, SINH), e.r);
  const vf32 cosh_r_less_one = square * POLYNOMIAL(square, COSH);
  return (struct hyperbolic){
      2.0f * (sinh_n + vf32_fma(cosh_n, sinh_r, sinh_n * cosh_r_less_one)),
      2.0f * (cosh_n + vf32_fma(sinh_n, sinh_r, cosh_n * cosh_r_less_one)),
  };
}

/* Within 3 ULP; the worst found is 2.03, at 0.383589804. */
INLINE vf32 vf32_sinh(vf32 x) {
  return vf32_select(is_below(vf32_abs(x), 0x1p-30f), x, times_sign(sinh_and_cosh(x).sinh, x));
}

/* Within 3 ULP; the worst found is 2.08, at 8.01199532. */
INLINE vf32 vf32_cosh(vf32 x) { return sinh_and_cosh(x).cosh; }

/* Within 3 ULP; the worst found is 2.61, at 0.062424507. */
INLINE vf32 vf32_tanh(vf32 x) {
  const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(TANH_LIMIT));
#if HAS_TABLE_MATH
  return times_sign(PIECEWISE(size, TANH), x);
#else
  /* With h = expm1(2x) / 2, it is h / (h + 1). The twos go into the constants. One word of ln(2) will do,
   * because its error grows with n and tanh flattens faster. */
  const vf32 rounded = times_plus(size, 2 * LOG2_E, vf32_splat(ROUNDER + 127)), n = rounded - (ROUNDER + 127);
  const vf32 r = times_plus(n, -LN2 / 2, size), power = (vf32)((vu32)rounded << 23);
  const float doubled[] = {2 * EXPM1[0], 4 * EXPM1[1], 8 * EXPM1[2], 16 * EXPM1[3], 32 * EXPM1[4]};
  _Static_assert(sizeof doubled == sizeof EXPM1, "one for each coefficient");
  const vf32 h =
      vf32_fma(power, vf32_fma(r * r, POLYNOMIAL(r, doubled), r), times_plus(power, 0.5f, vf32_splat(-0.5f)));
  return times_sign(h / (h + 1.0f), x);
#endif
}
