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
  const vf32 rise = scaled_expm1(size + size, 0);
  return times_sign(rise / (rise + 2.0f), x);
#endif
}
