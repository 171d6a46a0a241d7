/* What the generated loops of a model call. autotune/graph/scalars.py has the same in NumPy. */
#pragma once

#include <math.h>

#include "runtime/core/halves.h"

/* C leaves a NaN, and a number out of range, undefined. */
static inline int64_t to_integer(double x) {
  return fabs(x) < 0x1p63 ? (int64_t)x : x > 0 && x < 0x1p64 ? (int64_t)(uint64_t)x : INT64_MIN;
}

static inline int64_t divide_signed(int64_t a, int64_t b) { return b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b; }

/* It has the divisor's sign. */
static inline int64_t modulo(int64_t a, int64_t b) {
  const int64_t rest = b == -1 ? 0 : a % b;
  return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline uint64_t power(uint64_t base, uint64_t exponent) {
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
  return result;
}

static inline uint64_t power_signed(int64_t base, int64_t exponent) {
  return exponent >= 0 || base == 1 || base == -1 ? power(base, exponent) : 0;
}
