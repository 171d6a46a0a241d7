/* pow as exp(y log(x)), with that product carried in more than a float, and rsqrt. */
#pragma once

#include "math/exponential.h"
#include "math/logarithm.h"

/* Within 3 ULP; the worst found is 1.50, at 0.251546472. */
INLINE vf32 vf32_rsqrt(vf32 x) {
#if HAS_TABLE_MATH
  const vf32 y = vf32_rsqrt_estimate(x), one = vf32_splat(1);
  return vf32_fma(y * 0.5f, vf32_cap(vf32_fma(-(x * y), y, one), one), y);
#else
  return 1.0f / vf32_sqrt(x);
#endif
}

/* y log(x), to about 32 bits. Not finite unless x is positive and finite. */
INLINE struct two_floats pow_exponent(vf32 x, vf32 y) {
#if HAS_TABLE_MATH
  const vf32 e = vf32_exponent(x), m = vf32_mantissa(x);
  const vu32 step = (vu32)m >> 18;
  const vf32 r = vf32_fma(m, vf32_lookup(POW_STEPS[0], step), vf32_splat(-1)), half = r * -0.5f;
  const vf32 coarse = times_plus(e, LN2_HIGH, vf32_lookup(POW_STEPS[1], step));
  const vf32 fine = vf32_fma(half, r, r), sum = coarse + fine;
  const vf32 lost = (coarse - sum + fine) + vf32_fma(half, r, r - fine);
  const vf32 small = times_plus(e, LN2_LOW, vf32_lookup(POW_STEPS[2], step)) + lost;
  const vf32 rest = vf32_fma(r * r * r, POLYNOMIAL(r, POW_LOG), small);
  const vf32 high = sum + rest, low = sum - high + rest, product = y * high;
  return (struct two_floats){product, vf32_fma(y, low, vf32_fma(y, high, -product))};
#else
  const struct log_reduction parts = USUALLY(is_positive_normal(x)) ? log_reduce(x) : log_reduce_any(x);
  const vf64_pair m = WIDEN(parts.m), s = (m - 1.0) / (m + 1.0), z = s * s;
  const vf64_pair series = 2.0 + z * (2.0 / 3 + z * (2.0 / 5 + z * (2.0 / 7 + z * (2.0 / 9 + z * (2.0 / 11)))));
  const vf64_pair product = WIDEN(y) * (WIDEN(parts.e) * 0.6931471805599453 + s * series);
  const vf32 high = NARROW(product);
  return (struct two_floats){high, NARROW(product - WIDEN(high))};
#endif
}

#define POW_EXPONENT_LIMIT 150

/* Negative bases, C99's special cases, and results far beyond the range of floats. */
RARE vf32 pow_any(vf32 x, vf32 y) {
  const vf32 size = vf32_abs(x), one = vf32_splat(1);
  const struct two_floats t = pow_exponent(size, y);
  const vmask moderate = is_below(vf32_abs(t.high), POW_EXPONENT_LIMIT);
  const vf32 high = vf32_select(moderate, t.high, y * vf32_log(size));
  vf32 result = exp_of_sum(high, vf32_select(moderate, t.low, vf32_zero()));
  result = vf32_select(is_exactly(size, 1), one, result);

  const vmask whole = vf32_equal(vf32_round(y), y), odd = whole & ~vf32_equal(vf32_round(y * 0.5f), y * 0.5f);
  const vmask undefined = is_below(x, 0) & is_below(size, FLOAT_INFINITY) & ~whole;
  result = vf32_select(odd, times_sign(result, x), result);
  result = vf32_select(undefined, vf32_splat(__builtin_nanf("")), result);
  return vf32_select(is_exactly(y, 0), one, result);
}

/* Within 3 ULP; the worst found is 2.35, at (0.00042490967, 7.7168407). */
INLINE vf32 vf32_pow(vf32 x, vf32 y) {
  const struct two_floats t = pow_exponent(x, y);
  return USUALLY(is_below(vf32_abs(t.high), POW_EXPONENT_LIMIT)) ? exp_of_sum(t.high, t.low) : pow_any(x, y);
}
