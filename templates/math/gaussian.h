/* erf and the two forms of gelu. Without tables, a tail that falls like a Gaussian is a power of a
 * polynomial: a few squarings are cheaper than an exponential. */
#pragma once

#include "math/tools.h"

/* Within 3 ULP; the worst found is 2.24, at 0.0138193266. */
INLINE vf32 vf32_erf(vf32 x) {
  const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(ERF_LIMIT));
#if HAS_TABLE_MATH
  return times_sign(PIECEWISE(size, ERF), x);
#else
  const vf32 near = vf32_fma(size, POLYNOMIAL(size * size, ERF_NEAR), size);
  const vf32 root = POLYNOMIAL(size - 1.0f, ERF_FAR), square = root * root;
  return times_sign(vf32_select(is_below(size, 1), near, vf32_fma(-square, square, vf32_splat(1))), x);
#endif
}

/* max(x, 0) - |x| tail(|x|), where the tail is zero from GELU_LIMIT on. */
INLINE vf32 gelu_from_tail(vf32 x, const float (*pieces)[32], const float *root, int count) {
  const vf32 size = vf32_at_most(vf32_abs(x), vf32_splat(GELU_LIMIT));
#if HAS_TABLE_MATH
  (void)root, (void)count;
  const vf32 piece = times_plus(size, 31 / GELU_LIMIT, vf32_splat(ROUNDER));
  const vf32 tail = horner_by_lane(size, piece, pieces, COUNT_OF(GELU_PIECES));
#else
  (void)pieces;
  vf32 tail = vf32_select(is_below(size, GELU_LIMIT), horner(size, root, count), vf32_zero());
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) tail *= tail;
#endif
  return vf32_fma(-size, tail, vf32_at_least(x, vf32_zero()));
}

/* Within 1e-6 max(1, |x|); the worst found is 0.51 of that, at 0.96986711. */
INLINE vf32 vf32_gelu(vf32 x) { return gelu_from_tail(x, GELU_PIECES, GELU_ROOT, COUNT_OF(GELU_ROOT)); }

/* Within 1e-6 max(1, |x|); the worst found is 0.35 of that, at 0.924803197. */
INLINE vf32 vf32_gelu_tanh(vf32 x) {
  return gelu_from_tail(x, GELU_TANH_PIECES, GELU_TANH_ROOT, COUNT_OF(GELU_TANH_ROOT));
}
