/* What the elementary functions share. All of them assume rounding to nearest. */
#pragma once

#include "math/coefficients.h"
#include "simd/vector.h"

/* A rare path must give ordinary lanes the bytes that the usual path gives them. */
#define USUALLY(mask) __builtin_expect(vmask_all(mask), true)
#define RARE static __attribute__((noinline, cold, unused))

#define COUNT_OF(array) (int)(sizeof(array) / sizeof *(array))
#define SIGN_BIT 0x80000000u
#define FLOAT_INFINITY __builtin_inff()

/* Adding this rounds a float below 2^22 to a whole number, and leaves that in the low bits. */
#define ROUNDER 0x1.8p23f

/* Two registers wide, so never an argument or a result. */
typedef double vf64_pair __attribute__((vector_size(8 * LANES)));
#define WIDEN(x) __builtin_convertvector(x, vf64_pair)
#define NARROW(x) __builtin_convertvector(x, vf32)

/* A number that one float cannot hold. */
struct two_floats {
  vf32 high, low;
};

INLINE vf32 times_plus(vf32 x, float factor, vf32 term) { return vf32_fma(x, vf32_splat(factor), term); }
INLINE vmask is_below(vf32 x, float bound) { return vf32_less(x, vf32_splat(bound)); }
INLINE vmask is_above(vf32 x, float bound) { return vf32_less(vf32_splat(bound), x); }
INLINE vmask is_exactly(vf32 x, float value) { return vf32_equal(x, vf32_splat(value)); }

/* x, negated where `source` has its sign bit set. */
INLINE vf32 times_sign(vf32 x, vf32 source) { return (vf32)((vu32)x ^ ((vu32)source & SIGN_BIT)); }

/* 2^(n + offset), from n + ROUNDER. It must be a normal number, or 2^128 for infinity. */
INLINE vf32 power_of_two(vf32 rounded, int offset) {
  return (vf32)(((vu32)rounded << 23) + ((uint32_t)(127 + offset) << 23));
}

/* c[0] + c[1] x + c[2] x^2 + ... */
#define POLYNOMIAL(x, c) horner(x, c, COUNT_OF(c))
INLINE vf32 horner(vf32 x, const float *c, int count) {
  vf32 sum = vf32_splat(c[count - 1]);
#pragma GCC unroll 16
  for (int i = count - 2; i >= 0; i--) sum = vf32_fma(sum, x, vf32_splat(c[i]));
  return sum;
}

/* x + x^3 P(x^2). Adding zero keeps the sign of x = -0 when P(0) is negative. */
#define ODD_POLYNOMIAL(x, c) vf32_fma(vf32_fma((x) * (x), x, vf32_zero()), POLYNOMIAL((x) * (x), c), x)

#if HAS_TABLE_MATH
/* The polynomial in column n of a table, from n + ROUNDER. */
INLINE vf32 horner_by_lane(vf32 x, vf32 piece, const float (*rows)[32], int count) {
  vf32 sum = vf32_lookup(rows[count - 1], (vu32)piece);
#pragma GCC unroll 8
  for (int i = count - 2; i >= 0; i--) sum = vf32_fma(sum, x, vf32_lookup(rows[i], (vu32)piece));
  return sum;
}

/* A function that flattens, in pieces that widen. The first row holds their centres. */
#define PIECEWISE(x, name) piecewise(x, name##_INDEX, name##_PIECES, COUNT_OF(name##_PIECES))
INLINE vf32 piecewise(vf32 x, const float index[2], const float (*rows)[32], int count) {
  const vf32 piece = vf32_fma(x, horner(x, index, 2), vf32_splat(ROUNDER));
  return horner_by_lane(x - vf32_lookup(rows[0], (vu32)piece), piece, rows + 1, count - 1);
}
#endif
