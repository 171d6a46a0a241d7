/* The words for narrow weights. They are apart from the ISAs' headers, so that users' templates keep these names. */
#pragma once

#include "simd/integers.h"

/*   vpairs_narrow(a, b)     the low halves of the lanes of two vectors, in order, as int16
 *   vpairs_dot_bytes(a, b)  a0 * b0 + a1 * b1 in each int16, which it must fit; a's bytes are unsigned, and b's signed
 *   vf32_load_halves(from)  LANES values of float16
 */
#if defined(DOT4_SIGNED) && !DOT4_SIGNED /* x86 */

#if LANES == 16
INLINE vi32 vpairs_narrow(vi32 a, vi32 b) {
  const vi32 order = {0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15};
  return (vi32)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi32((__m512i)(a & 0xFFFF), (__m512i)(b & 0xFFFF)));
}
INLINE vi32 vpairs_dot_bytes(vi32 a, vi32 b) { return (vi32)_mm512_maddubs_epi16((__m512i)a, (__m512i)b); }
#elif LANES == 8
INLINE vi32 vpairs_narrow(vi32 a, vi32 b) {
  return (vi32)_mm256_permute4x64_epi64(_mm256_packus_epi32((__m256i)(a & 0xFFFF), (__m256i)(b & 0xFFFF)), 0xD8);
}
INLINE vi32 vpairs_dot_bytes(vi32 a, vi32 b) { return (vi32)_mm256_maddubs_epi16((__m256i)a, (__m256i)b); }
#else
INLINE vi32 vpairs_narrow(vi32 a, vi32 b) { return (vi32)_mm_packus_epi32((__m128i)(a & 0xFFFF), (__m128i)(b & 0xFFFF)); }
INLINE vi32 vpairs_dot_bytes(vi32 a, vi32 b) { return (vi32)_mm_maddubs_epi16((__m128i)a, (__m128i)b); }
#endif

#else

INLINE vi32 vpairs_narrow(vi32 a, vi32 b) {
  const vi16 x = (vi16)a, y = (vi16)b;
  return (vi32)(vi16){x[0], x[2], x[4], x[6], y[0], y[2], y[4], y[6]};
}

INLINE vi32 vpairs_dot_bytes(vi32 a, vi32 b) {
  const vi16 even = (vi16)(((vu32)b & 0xFF00FF) << 8) >> 8, odd = (vi16)b >> 8;
  return (vi32)((vi16)(a & 0xFF00FF) * even + (vi16)((vu32)a >> 8 & 0xFF00FF) * odd);
}

#endif

INLINE vf32 vf32_load_halves(const void *from) {
  typedef uint16_t halves __attribute__((vector_size(BYTES / 2), aligned(2), may_alias));
#if defined(HAS_ACCUMULATE) && defined(__x86_64__) /* Every CPU with AVX2 has F16C, which in assembly needs no flag. */
  vf32 x;
  __asm__("vcvtph2ps %1, %0" : "=v"(x) : "m"(*(const halves *)from));
  return x;
#elif defined(VECTOR_REGISTER) && defined(__aarch64__)
  return vcvt_f32_f16((float16x4_t)*(const halves *)from);
#else
  const vi32 bits = __builtin_convertvector(*(const halves *)from, vi32), size = bits & 0x7FFF, is_small = size < 0x400;
  const vi32 normal = (size << 13) + (112 << 23) + ((size >= 0x7C00) & 112 << 23);
  return (vf32)((vu32)((is_small & (vi32)(vf32_convert(size) * 0x1p-24f)) | (~is_small & normal)) | (vu32)(bits & 0x8000) << 16);
#endif
}
