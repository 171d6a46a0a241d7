/* 256-bit vectors on x86: AVX2 with FMA. */
#pragma once

#include <immintrin.h>

#define LANES 8
#define HAS_FMA 1
#define FAST_PARTIAL_ACCESS 0 /* masked stores are microcoded on AMD */
#define VECTOR_REGISTER "v"

typedef float vf32 __attribute__((vector_size(32)));
typedef int32_t vi32 __attribute__((vector_size(32)));
typedef uint32_t vu32 __attribute__((vector_size(32)));
typedef uint8_t vu8 __attribute__((vector_size(32)));
typedef vi32 vmask;

INLINE vf32 vf32_splat(float x) { return _mm256_set1_ps(x); }
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }

/* Left to choose, GCC overwrites a factor on its last use and then moves the sums back, at a cost of 5%. */
#ifdef __FMA__
#define HAS_ACCUMULATE
INLINE vf32 vf32_accumulate(vf32 sum, vf32 a, vf32 b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
  return sum;
}
#endif

INLINE vf32 vf32_load_first(const float *from, size_t count) {
  return _mm256_maskload_ps(from, (__m256i)((vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count));
}

INLINE void vf32_store_first(float *to, vf32 x, size_t count) {
  __m128 rest = _mm256_castps256_ps128(x);
  if (count & 4) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(x, 1);
    to += 4;
  }
  if (count & 2) {
    __builtin_memcpy(to, &rest, 2 * sizeof(float));
    rest = _mm_movehl_ps(rest, rest);
    to += 2;
  }
  if (count & 1) _mm_store_ss(to, rest);
}

INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
INLINE vmask vf32_less_equal(vf32 a, vf32 b) { return a <= b; }
INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }
INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return _mm256_blendv_ps(no, yes, (vf32)mask); }
INLINE bool vmask_all(vmask mask) { return _mm256_movemask_ps((vf32)mask) == 0xff; }

/* vminps and vmaxps give their second operand when either is NaN. */
INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return _mm256_min_ps(bound, x); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return _mm256_max_ps(bound, x); }

INLINE vf32 vf32_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
INLINE vf32 vf32_floor(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_ceil(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_round(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
INLINE vf32 vf32_trunc(vf32 x) { return _mm256_round_ps(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC); }

#define HAS_TABLE_MATH 0

INLINE void vf32_stream(float *to, vf32 x) { _mm256_stream_ps(to, x); }
INLINE void stream_fence(void) { _mm_sfence(); }

INLINE void vf32_transpose(vf32 rows[LANES]) {
  vf32 quarters[LANES];
#pragma GCC unroll 2
  for (int i = 0; i < LANES; i += 4) {
    const vf32 ac_low = _mm256_unpacklo_ps(rows[i], rows[i + 2]);
    const vf32 ac_high = _mm256_unpackhi_ps(rows[i], rows[i + 2]);
    const vf32 bd_low = _mm256_unpacklo_ps(rows[i + 1], rows[i + 3]);
    const vf32 bd_high = _mm256_unpackhi_ps(rows[i + 1], rows[i + 3]);
    quarters[i] = _mm256_unpacklo_ps(ac_low, bd_low);
    quarters[i + 1] = _mm256_unpackhi_ps(ac_low, bd_low);
    quarters[i + 2] = _mm256_unpacklo_ps(ac_high, bd_high);
    quarters[i + 3] = _mm256_unpackhi_ps(ac_high, bd_high);
  }
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) {
    rows[i] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
  }
}

/* ---- 8-bit integers ---- */

INLINE vi32 vi32_load_bytes(const uint8_t *from, bool is_signed) {
  const __m128i bytes = _mm_loadl_epi64((const void *)from);
  return (vi32)(is_signed ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
}

INLINE vi32 widen_to_pairs(__m128i bytes, bool is_signed) {
  return (vi32)(is_signed ? _mm256_cvtepi8_epi16(bytes) : _mm256_cvtepu8_epi16(bytes));
}

INLINE vi32 vpairs_load(const uint8_t *from, bool is_signed) {
  return widen_to_pairs(_mm_loadu_si128((const void *)from), is_signed);
}

INLINE vi32 vpairs_zip(const uint8_t *first, const uint8_t *second, bool is_signed) {
  const __m128i a = _mm_loadl_epi64((const void *)first), b = _mm_loadl_epi64((const void *)second);
  return widen_to_pairs(_mm_unpacklo_epi8(a, b), is_signed);
}

INLINE vi32 vpairs_arrange(vi32 pairs) { return pairs; }

#define DOT4_SIGNED 0
#if defined(__AVX512VNNI__)
#define DOT4_MAY_CLIP 0
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm256_dpwssd_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm256_dpbusd_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
#elif defined(__AVXVNNI__)
#define DOT4_MAY_CLIP 0
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return (vi32)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
}
#else
#define DOT4_MAY_CLIP 1
INLINE vi32 vi32_dot2(vi32 sum, vi32 a, vi32 b) {
  /* In place, as in vf32_accumulate. */
  __asm__("vpaddd %1, %0, %0" : "+v"(sum) : "v"(_mm256_madd_epi16((__m256i)a, (__m256i)b)));
  return sum;
}
INLINE vi32 vi32_dot4(vi32 sum, vi32 a, vi32 b) {
  return vi32_dot2(sum, (vi32)_mm256_maddubs_epi16((__m256i)a, (__m256i)b), (vi32)_mm256_set1_epi16(1));
}
#endif

INLINE vi32 vi32_round(vf32 x) { return (vi32)_mm256_cvtps_epi32(x); }

INLINE vu8 vu8_narrow(vi32 a, vi32 b, vi32 c, vi32 d, vi32 offsets) {
  const __m256i ab = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)a, (__m256i)b), (__m256i)offsets);
  const __m256i cd = _mm256_adds_epi16(_mm256_packs_epi32((__m256i)c, (__m256i)d), (__m256i)offsets);
  return (vu8)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(ab, cd), (__m256i)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}

INLINE vu8 vu8_maximum(vu8 a, vu8 b) { return (vu8)_mm256_max_epu8((__m256i)a, (__m256i)b); }

INLINE vu8 vu8_shuffle(const uint8_t *row, vu8 index) {
  return (vu8)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)row)), (__m256i)index);
}

INLINE vu8 vu8_select_by_sign(vu8 x, vu8 yes, vu8 no) {
  return (vu8)_mm256_blendv_epi8((__m256i)no, (__m256i)yes, (__m256i)x);
}

#include "simd/lookup_by_rows.h"
