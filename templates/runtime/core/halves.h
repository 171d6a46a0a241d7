/* Floats of 16 bits. */
#pragma once

#include "runtime/core/base.h"

static inline uint32_t bits_of_float(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static inline float float_of_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static inline float from_float16(uint16_t half) {
  const uint32_t rest = half & 0x7FFFu;
  const float size = rest >= 0x7C00  ? float_of_bits(rest << 13 | 0x7F800000)
                     : rest >= 0x400 ? float_of_bits((rest << 13) + (112u << 23))
                                     : (float)rest * 0x1p-24f;
  return float_of_bits(bits_of_float(size) | (uint32_t)(half >> 15) << 31);
}

/* To the nearest, with ties to even. */
static inline uint16_t to_float16(float x) {
  const uint32_t sign = bits_of_float(x) >> 16 & 0x8000, rest = bits_of_float(x) & 0x7FFFFFFF;
  if (rest >= 0x47800000) return sign | (rest > 0x7F800000 ? 0x7E00 : 0x7C00);
  /* Adding a half leaves a subnormal's bits at the bottom, already rounded. */
  if (rest < 0x38800000) return sign | (bits_of_float(float_of_bits(rest) + 0.5f) - bits_of_float(0.5f));
  return sign | (rest - (112u << 23) + 0xFFF + (rest >> 13 & 1)) >> 13;
}

static inline float round_to_bfloat16(float x) {
  const uint32_t bits = bits_of_float(x);
  return x != x ? x : float_of_bits((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000);
}
