/* The vocabulary in plain C, for any CPU. It is also the definition that the other headers follow. */
#pragma once

#include "simd/four_lanes.h"

/* a * b + c, with one rounding where HAS_FMA and two elsewhere. */
#define HAS_FMA 0
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }

INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) {
  return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}

INLINE bool vmask_all(vmask mask) { return mask[0] & mask[1] & mask[2] & mask[3]; }

/* NaN in x passes through; the bound must be a number. */
INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return vf32_select(bound < x, bound, x); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return vf32_select(bound > x, bound, x); }

INLINE vf32 vf32_sqrt(vf32 x) {
  return (vf32){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]), __builtin_sqrtf(x[3])};
}

/* To whole numbers, with the sign of x also on a zero. `round` takes ties to even. */
INLINE vf32 with_sign_of(vf32 x, vf32 whole) { return (vf32)((vu32)whole | ((vu32)x & 0x80000000u)); }
INLINE vf32 vf32_round(vf32 x) {
  const vf32 size = (vf32)((vu32)x & 0x7fffffffu);
  return with_sign_of(x, vf32_select(size < 0x1p23f, size + 0x1p23f - 0x1p23f, size));
}
INLINE vf32 vf32_floor(vf32 x) {
  const vf32 nearest = vf32_round(x);
  return vf32_select(nearest > x, nearest - 1.0f, nearest);
}
INLINE vf32 vf32_ceil(vf32 x) { return -vf32_floor(-x); }
INLINE vf32 vf32_trunc(vf32 x) { return with_sign_of(x, vf32_floor((vf32)((vu32)x & 0x7fffffffu))); }

/* Words that exist only where each is one instruction. They imply HAS_FMA.
 *
 *   vf32_lookup(table, index)    table[index % 32]
 *   vf32_scale(x, n)             x * 2^floor(n), rounded once; 0 or infinity for a NaN x if n is infinite
 *   vf32_exponent(x)             floor(log2|x|), of denormals too
 *   vf32_mantissa(x)             x / 2^exponent, in [1, 2); 1 or -1 for zeros and infinity, NaN below zero
 *   vf32_reciprocal_estimate(x)  1 / x, to 14 bits
 *   vf32_rsqrt_estimate(x)       1 / sqrt(x), to 14 bits
 *   vf32_cap(x, bound)           min(x, bound), but the bound for a NaN x
 */
#define HAS_TABLE_MATH 0

/* A store to an aligned vector that may bypass the caches. stream_fence() publishes such stores. */
INLINE void vf32_stream(float *to, vf32 x) { __builtin_memcpy(to, &x, sizeof x); }
INLINE void stream_fence(void) {}

/* ---- 8-bit integers. `is_signed` is a constant wherever these are inlined. ---- */

INLINE int32_t byte_value(uint8_t byte, bool is_signed) { return is_signed ? (int8_t)byte : byte; }

/* LANES bytes, one to a lane. */
INLINE vi32 vi32_load_bytes(const uint8_t *from, bool is_signed) {
  return (vi32){byte_value(from[0], is_signed), byte_value(from[1], is_signed), byte_value(from[2], is_signed),
                byte_value(from[3], is_signed)};
}

/* A pair is two int16 in one lane. These take 2 x LANES neighbouring bytes, or LANES from each of two places. */
INLINE vi32 vpairs_load(const uint8_t *from, bool is_signed) {
  int16_t __attribute__((vector_size(16))) values = {0};
  for (int i = 0; i < 2 * LANES; i++) values[i] = (int16_t)byte_value(from[i], is_signed);
  return (vi32)values;
}

INLINE vi32 vpairs_zip(const uint8_t *first, const uint8_t *second, bool is_signed) {
  return (vi32)(((vu32)vi32_load_bytes(first, is_signed) & 0xffff) | (vu32)vi32_load_bytes(second, is_signed) << 16);
}

/* sum + a0 * b0 + a1 * b1 in each lane, modulo 2^32. Both operands must have been arranged. */
INLINE vi32 vpairs_arrange(vi32 pairs) { return pairs; }
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  const vi32 low = ((vi32)((vu32)a << 16) >> 16) * ((vi32)((vu32)b << 16) >> 16);
  return (vi32)((vu32)sum + (vu32)low + (vu32)((a >> 16) * (b >> 16)));
}

/* Only where the ISA's row has a `dot4`:
 *
 *   vi32_dot4(sum, a, b)  the same for four bytes in a lane. Those of b are signed.
 *   DOT4_SIGNED           whether those of a are too
 *   DOT4_MAY_CLIP         whether a0 * b0 + a1 * b1 and a2 * b2 + a3 * b3 saturate at 16 bits
 */

/* To the nearest integer, ties to even, for x below 2^30; but 1024 may stand for any more.
 * NaN, or x below -1024, gives -1024 or less. */
INLINE vi32 vi32_round(vf32 x) {
  const vf32 low = vf32_splat(-1024);
  return __builtin_convertvector(vf32_at_most(vf32_select(x > low, x, low), -low) + 0x1.8p23f - 0x1.8p23f, vi32);
}

/* The lanes of four vectors, in order, plus an offset, saturated to 0..255. Both int16 of each lane of
 * `offsets` hold the offset. */
INLINE vu8 vu8_narrow(vi32 a, vi32 b, vi32 c, vi32 d, vi32 offsets) {
  const vi32 parts[] = {a, b, c, d};
  vu8 bytes = {0};
  for (int i = 0; i < 4 * LANES; i++) {
    const int32_t value = parts[i / LANES][i % LANES] + (offsets[0] >> 16);
    bytes[i] = (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value);
  }
  return bytes;
}

INLINE vu8 vu8_maximum(vu8 a, vu8 b) { return (a & (vu8)(a > b)) | (b & (vu8)(a <= b)); }

INLINE vu8 vu8_lookup(const uint8_t table[256], vu8 x) {
  for (int i = 0; i < 4 * LANES; i++) x[i] = table[x[i]];
  return x;
}
