/* The words for 8-bit integers that are the same on every ISA. */
#pragma once

#include "simd/vector.h"
#include "kernels/rounding.h"

enum { BYTES = 4 * LANES };

typedef int16_t vi16 __attribute__((vector_size(BYTES)));
typedef vi32 unaligned_vi32 __attribute__((aligned(1), may_alias));
typedef int32_t unaligned_int32 __attribute__((aligned(1), may_alias));

INLINE vi32 vi32_splat(int32_t x) { return (vi32){0} + x; }
INLINE vi32 vi32_load(const void *from) { return *(const unaligned_vi32 *)from; }
INLINE vi32 vi32_load_splat(const void *from) { return vi32_splat(*(const unaligned_int32 *)from); }
INLINE void vi32_store(void *to, vi32 x) { *(unaligned_vi32 *)to = x; }
INLINE vf32 vf32_convert(vi32 x) { return __builtin_convertvector(x, vf32); }

INLINE vu8 vu8_splat(uint8_t x) { return (vu8){0} + x; }
INLINE vu8 vu8_load(const void *from) { return (vu8)vi32_load(from); }
INLINE void vu8_store(void *to, vu8 x) { vi32_store(to, (vi32)x); }

/* Stores one, two or all of a vector's quarters. Both numbers are constants, and `count` divides `first`. */
INLINE void vu8_store_quarters(void *to, vu8 x, const int first, const int count) {
  typedef int32_t half __attribute__((vector_size(BYTES / 2), aligned(1), may_alias));
  typedef int32_t quarter __attribute__((vector_size(BYTES / 4), aligned(1), may_alias));
  const union {
    vu8 whole;
    half halves[2];
    quarter quarters[4];
  } parts = {x};
  if (count == 4) vu8_store(to, x);
  if (count == 2) *(half *)to = parts.halves[first / 2];
  if (count == 1) *(quarter *)to = parts.quarters[first];
}

/* From 1 to LANES bytes as floats, and no byte beyond. Other lanes load as zero. */
INLINE vf32 vf32_load_bytes(const uint8_t *from, size_t count, bool is_signed) {
  if (count == LANES) return vf32_convert(vi32_load_bytes(from, is_signed));
  uint8_t padded[LANES] = {0};
  for (size_t i = 0; i < count; i++) padded[i] = from[i];
  return vf32_convert(vi32_load_bytes(padded, is_signed));
}

/* Values in steps, each below 2^30, become bytes: the zero point is added, and the type saturates. */
INLINE vu8 vu8_round_small(vf32 a, vf32 b, vf32 c, vf32 d, const struct rounding *r) {
  return vu8_narrow(vi32_round(a), vi32_round(b), vi32_round(c), vi32_round(d), vi32_splat(r->zero_points)) ^
         (vu8)vi32_splat(r->flips);
}

/* The same for any values, and within the rounding's bounds. NaN gives the lower one. */
INLINE vu8 vu8_round(vf32 a, vf32 b, vf32 c, vf32 d, const struct rounding *r) {
  const vf32 top = vf32_splat(r->ceiling);
  const vu8 bytes = vu8_narrow(vi32_round(vf32_at_most(a, top)), vi32_round(vf32_at_most(b, top)),
                               vi32_round(vf32_at_most(c, top)), vi32_round(vf32_at_most(d, top)),
                               vi32_splat(r->zero_points));
  return vu8_maximum(bytes, (vu8)vi32_splat(r->floors)) ^ (vu8)vi32_splat(r->flips);
}

/* vi32_dot4 with the same four bytes of A in every lane, which an ISA may take from the first lane alone. */
#ifndef HAS_DOT4_BY_LANE
#define vi32_load_quad vi32_load_splat
#define vi32_dot4_by_quad vi32_dot4
#endif
