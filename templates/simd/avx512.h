/* 512-bit vectors on x86: AVX-512 F, DQ, BW and VL. */
#pragma once

#include <immintrin.h>

#define LANES 16
#define HAS_FMA 1
#define FAST_PARTIAL_ACCESS 1
#ifdef __AVX512F__ /* not so under emulation */
#define VECTOR_REGISTER "v"
#endif

typedef float vf32 __attribute__((vector_size(64)));
typedef int32_t vi32 __attribute__((vector_size(64)));
typedef uint32_t vu32 __attribute__((vector_size(64)));
typedef uint8_t vu8 __attribute__((vector_size(64)));
typedef __mmask16 vmask;

INLINE vf32 vf32_splat(float x) { return _mm512_set1_ps(x); }
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }

INLINE vmask vmask_first(size_t count) { return (vmask)((1u << count) - 1); }
/* As in avx2.h. */
#ifdef __AVX512F__
#define HAS_ACCUMULATE
INLINE vf32 vf32_accumulate(vf32 sum, vf32 a, vf32 b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#endif

INLINE vf32 vf32_load_first(const float *from, size_t count) {
  return _mm512_maskz_loadu_ps(vmask_first(count), from);
}
INLINE void vf32_store_first(float *to, vf32 x, size_t count) {
  _mm512_mask_storeu_ps(to, vmask_first(count), x);
}

INLINE vmask vf32_less(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE vmask vf32_less_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
INLINE vmask vf32_equal(vf32 a, vf32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return _mm512_mask_blend_ps(mask, no, yes); }
INLINE bool vmask_all(vmask mask) { return mask == 0xffff; }

/* vminps and vmaxps give their second operand when either is NaN. */
INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return _mm512_min_ps(bound, x); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return _mm512_max_ps(bound, x); }

/* Two Newton steps round just as vsqrtps does, in a third of its time, for finite x from 2^-64 on. */
INLINE vf32 vf32_sqrt(vf32 x) {
  const vmask ordinary = _mm512_cmplt_epu32_mask((__m512i)((vu32)x - 0x1f800000), _mm512_set1_epi32(0x60000000));
  if (__builtin_expect(!vmask_all(ordinary), false)) return _mm512_sqrt_ps(x);
  const vf32 inverse = _mm512_rsqrt14_ps(x), rough = x * inverse, half = inverse * 0.5f;
  const vf32 error = vf32_fma(-rough, half, vf32_splat(0.5f)), root = vf32_fma(rough, error, rough);
  return vf32_fma(vf32_fma(-root, root, x), vf32_fma(half, error, half), root);
}

INLINE vf32 vf32_floor(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_ceil(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_round(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_trunc(vf32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }

#define HAS_TABLE_MATH 1
INLINE vf32 vf32_lookup(const float table[32], vu32 index) {
  return _mm512_permutex2var_ps(_mm512_loadu_ps(table), (__m512i)index, _mm512_loadu_ps(table + 16));
}
INLINE vf32 vf32_scale(vf32 x, vf32 n) { return _mm512_scalef_ps(x, n); }
INLINE vf32 vf32_exponent(vf32 x) { return _mm512_getexp_ps(x); }
INLINE vf32 vf32_mantissa(vf32 x) { return _mm512_getmant_ps(x, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_nan); }
INLINE vf32 vf32_reciprocal_estimate(vf32 x) { return _mm512_rcp14_ps(x); }
INLINE vf32 vf32_rsqrt_estimate(vf32 x) { return _mm512_rsqrt14_ps(x); }
INLINE vf32 vf32_cap(vf32 x, vf32 bound) { return _mm512_min_ps(x, bound); }

INLINE void vf32_stream(float *to, vf32 x) { _mm512_stream_ps(to, x); }
INLINE void stream_fence(void) { _mm_sfence(); }

/* Four perfect shuffles of the sixteen rows. */
INLINE void vf32_transpose(vf32 rows[LANES]) {
  const vi32 low = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23}, high = low + 8;
#pragma GCC unroll 4
  for (int stage = 0; stage < 4; stage++) {
    vf32 zipped[LANES];
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
      zipped[2 * i] = _mm512_permutex2var_ps(rows[i], (__m512i)low, rows[i + 8]);
      zipped[2 * i + 1] = _mm512_permutex2var_ps(rows[i], (__m512i)high, rows[i + 8]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++) rows[i] = zipped[i];
  }
}

/* ---- 8-bit integers ---- */

INLINE vi32 vi32_load_bytes(const uint8_t *from, bool is_signed) {
  const __m128i bytes = _mm_loadu_si128((const void *)from);
  return (vi32)(is_signed ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes));
}

INLINE vi32 widen_to_pairs(__m256i bytes, bool is_signed) {
  return (vi32)(is_signed ? _mm512_cvtepi8_epi16(bytes) : _mm512_cvtepu8_epi16(bytes));
}

INLINE vi32 vpairs_load(const uint8_t *from, bool is_signed) {
  return widen_to_pairs(_mm256_loadu_si256((const void *)from), is_signed);
}

INLINE vi32 vpairs_zip(const uint8_t *first, const uint8_t *second, bool is_signed) {
  const __m128i a = _mm_loadu_si128((const void *)first), b = _mm_loadu_si128((const void *)second);
  return widen_to_pairs(_mm256_set_m128i(_mm_unpackhi_epi8(a, b), _mm_unpacklo_epi8(a, b)), is_signed);
}

INLINE vi32 vpairs_arrange(vi32 pairs) { return pairs; }

#define DOT4_SIGNED 0
#if defined(__AVX512VNNI__)
#define DOT4_MAY_CLIP 0
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
#ifdef HAS_ACCUMULATE
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return (vi32)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#endif
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
#ifdef HAS_ACCUMULATE
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
#else
  return (vi32)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#endif
}
#else
#define DOT4_MAY_CLIP 1
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  const vi32 products = (vi32)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#ifdef HAS_ACCUMULATE
  __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(products));
  return sum;
#else
  return (vi32)((vu32)sum + (vu32)products);
#endif
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return vi32_dot2(sum, (vi32)_mm512_maddubs_epi16((__m512i)a, (__m512i)b), (vi32)_mm512_set1_epi16(1));
}
#endif

INLINE vi32 vi32_round(vf32 x) { return (vi32)_mm512_cvtps_epi32(x); }

INLINE vu8 vu8_narrow(vi32 a, vi32 b, vi32 c, vi32 d, vi32 offsets) {
  const __m512i ab = _mm512_adds_epi16(_mm512_packs_epi32((__m512i)a, (__m512i)b), (__m512i)offsets);
  const __m512i cd = _mm512_adds_epi16(_mm512_packs_epi32((__m512i)c, (__m512i)d), (__m512i)offsets);
  const vi32 order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (vu8)_mm512_permutexvar_epi32((__m512i)order, _mm512_packus_epi16(ab, cd));
}

INLINE vu8 vu8_maximum(vu8 a, vu8 b) { return (vu8)_mm512_max_epu8((__m512i)a, (__m512i)b); }

INLINE vu8 vu8_shuffle(const uint8_t *row, vu8 index) {
  return (vu8)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)row)), (__m512i)index);
}

INLINE vu8 vu8_select_by_sign(vu8 x, vu8 yes, vu8 no) {
  return (vu8)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)x), (__m512i)no, (__m512i)yes);
}

#include "simd/lookup_by_rows.h"
