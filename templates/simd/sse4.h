/* 128-bit vectors on x86: SSE4.1, with fused multiply-add where a wider ISA brings it. */
#pragma once

#include <immintrin.h>

#include "simd/four_lanes.h"

#define VECTOR_REGISTER "v"

#ifdef __FMA__
#define HAS_FMA 1
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm_fmadd_ps(a, b, c); }
#else
#define HAS_FMA 0
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
#endif

INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return _mm_blendv_ps(no, yes, (vf32)mask); }
INLINE bool vmask_all(vmask mask) { return _mm_movemask_ps((vf32)mask) == 0xf; }

/* minps and maxps give their second operand when either is NaN. */
INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return _mm_min_ps(bound, x); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return _mm_max_ps(bound, x); }

INLINE vf32 vf32_sqrt(vf32 x) { return _mm_sqrt_ps(x); }
INLINE vf32 vf32_floor(vf32 x) { return _mm_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_ceil(vf32 x) { return _mm_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_round(vf32 x) { return _mm_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_trunc(vf32 x) { return _mm_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }

#define HAS_TABLE_MATH 0

INLINE void vf32_stream(float *to, vf32 x) { _mm_stream_ps(to, x); }
INLINE void stream_fence(void) { _mm_sfence(); }

INLINE __m128i load_four_bytes(const uint8_t *from) {
  int32_t bytes;
  __builtin_memcpy(&bytes, from, sizeof bytes);
  return _mm_cvtsi32_si128(bytes);
}

/* ---- 8-bit integers ---- */

INLINE vi32 vi32_load_bytes(const uint8_t *from, bool is_signed) {
  const __m128i bytes = load_four_bytes(from);
  return (vi32)(is_signed ? _mm_cvtepi8_epi32(bytes) : _mm_cvtepu8_epi32(bytes));
}

INLINE vi32 widen_to_pairs(__m128i bytes, bool is_signed) {
  return (vi32)(is_signed ? _mm_cvtepi8_epi16(bytes) : _mm_cvtepu8_epi16(bytes));
}

INLINE vi32 vpairs_load(const uint8_t *from, bool is_signed) {
  return widen_to_pairs(_mm_loadl_epi64((const void *)from), is_signed);
}

INLINE vi32 vpairs_zip(const uint8_t *first, const uint8_t *second, bool is_signed) {
  return widen_to_pairs(_mm_unpacklo_epi8(load_four_bytes(first), load_four_bytes(second)), is_signed);
}

INLINE vi32 vpairs_arrange(vi32 pairs) { return pairs; }

#define DOT4_SIGNED 0
#if defined(__AVX512VNNI__)
#define DOT4_MAY_CLIP 0
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm_dpwssd_epi32((__m128i)sum, (__m128i)a, (__m128i)b);
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm_dpbusd_epi32((__m128i)sum, (__m128i)a, (__m128i)b);
}
#elif defined(__AVXVNNI__)
#define DOT4_MAY_CLIP 0
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm_dpwssd_avx_epi32((__m128i)sum, (__m128i)a, (__m128i)b);
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm_dpbusd_avx_epi32((__m128i)sum, (__m128i)a, (__m128i)b);
}
#else
#define DOT4_MAY_CLIP 1
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm_add_epi32((__m128i)sum, _mm_madd_epi16((__m128i)a, (__m128i)b));
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return vi32_dot2(sum, (vi32)_mm_maddubs_epi16((__m128i)a, (__m128i)b), (vi32)_mm_set1_epi16(1));
}
#endif

INLINE vi32 vi32_round(vf32 x) { return (vi32)_mm_cvtps_epi32(x); }

INLINE vu8 vu8_narrow(vi32 a, vi32 b, vi32 c, vi32 d, vi32 offsets) {
  const __m128i ab = _mm_adds_epi16(_mm_packs_epi32((__m128i)a, (__m128i)b), (__m128i)offsets);
  const __m128i cd = _mm_adds_epi16(_mm_packs_epi32((__m128i)c, (__m128i)d), (__m128i)offsets);
  return (vu8)_mm_packus_epi16(ab, cd);
}

INLINE vu8 vu8_maximum(vu8 a, vu8 b) { return (vu8)_mm_max_epu8((__m128i)a, (__m128i)b); }

INLINE vu8 vu8_shuffle(const uint8_t *row, vu8 index) {
  return (vu8)_mm_shuffle_epi8(_mm_loadu_si128((const void *)row), (__m128i)index);
}

INLINE vu8 vu8_select_by_sign(vu8 x, vu8 yes, vu8 no) {
  return (vu8)_mm_blendv_epi8((__m128i)no, (__m128i)yes, (__m128i)x);
}

#include "simd/lookup_by_rows.h"
