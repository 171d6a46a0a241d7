/* The elementwise functions beyond the vocabulary of simd/vector.h. */
#pragma once

#include "math/exponential.h"
#include "math/gaussian.h"
#include "math/hyperbolic.h"
#include "math/inverse_trigonometric.h"
#include "math/logarithm.h"
#include "math/logistic.h"
#include "math/power.h"
#include "math/trigonometric.h"
#include "simd/vector.h"

INLINE vf32 vf32_square(vf32 x) { return x * x; }
INLINE vf32 vf32_cube(vf32 x) { return x * x * x; }
INLINE vf32 vf32_reciprocal(vf32 x) { return 1.0f / x; }
INLINE vf32 vf32_relu(vf32 x) { return vf32_at_least(x, vf32_zero()); }
INLINE vf32 vf32_relu6(vf32 x) { return vf32_clamp(x, vf32_zero(), vf32_splat(6)); }
INLINE vf32 vf32_clip(vf32 x, vf32 low, vf32 high) { return vf32_minimum(vf32_maximum(x, low), high); }
INLINE vf32 vf32_batchnorm(vf32 x, vf32 mean, vf32 scale, vf32 bias, vf32 low, vf32 high) {
  return vf32_clamp(vf32_fma(x - mean, scale, bias), low, high);
}
INLINE vf32 vf32_leaky_relu(vf32 x, vf32 slope) { return vf32_select(vf32_less(x, vf32_zero()), x * slope, x); }
