/* asin, acos, atan and atan2: an odd polynomial near zero, and identities that lead there. */
#pragma once

#include "math/tools.h"

/* sqrt(x) for x up to 1, not always rounded correctly. */
INLINE vf32 rough_sqrt(vf32 x) {
#if HAS_TABLE_MATH
  const vf32 inverse = vf32_rsqrt_estimate(x + 0x1p-100f), root = x * inverse;
  return vf32_fma(vf32_fma(-root, root, x), inverse * 0.5f, root);
#else
  return vf32_sqrt(x);
#endif
}

/* asin(size) where `near`, that is below 1/2, and acos(size) / 2 elsewhere. */
INLINE vf32 folded_asin(vf32 size, vmask near) {
  const vf32 far = times_plus(size, -0.5f, vf32_splat(0.5f));
  const vf32 square = vf32_select(near, size * size, far), r = vf32_select(near, size, rough_sqrt(far));
  return vf32_fma(r * square, POLYNOMIAL(square, ASIN), r);
}

/* Within 3 ULP; the worst found is 2.37, at 0.500645816. */
INLINE vf32 vf32_asin(vf32 x) {
  const vmask near = is_below(vf32_abs(x), 0.5f);
  const vf32 y = folded_asin(vf32_abs(x), near);
  return times_sign(vf32_select(near, y, times_plus(y, -2, vf32_splat(PI / 2))), x);
}

/* Within 3 ULP; the worst found is 1.27, at -0.500427961. */
INLINE vf32 vf32_acos(vf32 x) {
  const vmask near = is_below(vf32_abs(x), 0.5f);
  const vf32 y = times_sign(folded_asin(vf32_abs(x), near), x);
  const vf32 end = vf32_select(is_below(x, 0), vf32_splat(PI), vf32_zero());
  return vf32_select(near, PI / 2 - y, times_plus(y, 2, end));
}

/* The angle of a slope from 0 to 1, or of its inverse where `steep`. */
INLINE vf32 angle_of(vf32 slope, vmask steep) {
  const vf32 y = ODD_POLYNOMIAL(slope, ATAN);
  return vf32_select(steep, PI / 2 - y, y);
}

/* Within 3 ULP; the worst found is 2.13, at 1.1564275. */
INLINE vf32 vf32_atan(vf32 x) {
  const vf32 size = vf32_abs(x);
  const vmask steep = is_above(size, 1);
  return times_sign(angle_of(vf32_select(steep, 1.0f / size, size), steep), x);
}

/* Within 3 ULP; the worst found is 2.15, at (1.6913145, 1.6563976). */
INLINE vf32 vf32_atan2(vf32 y, vf32 x) {
  const vf32 rise = vf32_abs(y), run = vf32_abs(x), one = vf32_splat(1);
  const vmask steep = vf32_less(run, rise);
  const vf32 slope = vf32_select(steep, run, rise) / vf32_select(steep, rise, run);
  const vf32 diagonal = vf32_select(is_exactly(run, 0), run, one); /* for 0 / 0 and inf / inf */
  const vf32 angle = angle_of(vf32_select(vf32_equal(rise, run), diagonal, slope), steep);
  return times_sign(vf32_select(is_below(times_sign(one, x), 0), PI - angle, angle), y);
}
