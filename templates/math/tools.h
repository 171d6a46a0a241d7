/* What the elementary functions share. All of them assume rounding to nearest. */
#pragma once

#include "math/coefficients.h"
#include "simd/vector.h"

#define USUALLY(mask) __builtin_expect(vmask_all(mask), true)

/* Adding this rounds a float below 2^22 to a whole number, and leaves that in the low bits. */
#define ROUNDER 0x1.8p23f

INLINE vf32 times_plus(vf32 x, float factor, vf32 term) { return vf32_fma(x, vf32_splat(factor), term); }

/* c[0] + c[1] x + c[2] x^2 + ... */
#define POLYNOMIAL(x, c) horner(x, c, sizeof(c) / sizeof *(c))
INLINE vf32 horner(vf32 x, const float *c, int count) {
  vf32 sum = vf32_splat(c[count - 1]);
#pragma GCC unroll 16
  for (int i = count - 2; i >= 0; i--) sum = vf32_fma(sum, x, vf32_splat(c[i]));
  return sum;
}
