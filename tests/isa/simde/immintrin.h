/* Stands in for the compiler's header, so that AVX-512 and VNNI kernels run as plain C through SIMDe. */
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <math.h>
#include <simde/x86/avx512.h>

#define __mmask16 simde__mmask16

/* SIMDe lacks the masked accesses, or touches the lanes that are masked off. */
static inline simde__m512 masked_load(unsigned mask, const float *from) {
  simde__m512 x = {0};
  for (int lane = 0; lane < 16; lane++)
    if (mask >> lane & 1) x[lane] = from[lane];
  return x;
}

static inline void masked_store(float *to, unsigned mask, simde__m512 x) {
  for (int lane = 0; lane < 16; lane++)
    if (mask >> lane & 1) to[lane] = x[lane];
}

#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_stream_ps
#define _mm512_maskz_loadu_ps masked_load
#define _mm512_mask_storeu_ps masked_store
#define _mm512_stream_ps _mm512_store_ps

/* It lacks these too. The estimates keep 14 bits, so that code which needs more shows. */
static inline float estimate(float x) {
  union {
    float value;
    uint32_t bits;
  } rough = {x};
  if (isnormal(x)) rough.bits &= ~0x1ffu;
  return rough.value;
}

static inline float mantissa(float x) {
  return x < 0 || isnan(x) ? NAN : x == 0 || isinf(x) ? copysignf(1, x) : scalbnf(x, -ilogbf(x));
}

static inline float scale(float x, float n) {
  if (isinf(n) && isnan(x)) return n > 0 ? INFINITY : 0;
  return isfinite(n) ? scalbnf(x, (int)fmaxf(-999, fminf(floorf(n), 999))) : x * exp2f(n);
}

#define EACH_LANE(result)                                 \
  ({                                                      \
    simde__m512 lanes;                                    \
    for (int i = 0; i < 16; i++) lanes[i] = (result);     \
    lanes;                                                \
  })

#undef _mm512_fmadd_ps /* which it rounds twice */
#undef _mm512_scalef_ps
#undef _mm512_cmplt_epu32_mask
#define _MM_FROUND_NO_EXC SIMDE_MM_FROUND_NO_EXC
#define _mm512_scalef_ps(x, n) EACH_LANE(scale((x)[i], (n)[i]))
#define _mm512_fmadd_ps(a, b, c) EACH_LANE(fmaf((a)[i], (b)[i], (c)[i]))
#define _mm512_getexp_ps(x) EACH_LANE(logbf((x)[i]))
#define _mm512_getmant_ps(x, interval, sign) EACH_LANE(mantissa((x)[i]))
#define _mm512_rcp14_ps(x) EACH_LANE(estimate(1 / (x)[i]))
#define _mm512_rsqrt14_ps(x) EACH_LANE(estimate(1 / sqrtf((x)[i])))
#define _mm512_cmplt_epu32_mask(a, b) ((__mmask16)~simde_mm512_cmpge_epu32_mask(a, b))

/* Its roundscale takes the wrong direction. */
static inline float rounded(float x, int mode) {
  return (float (*[])(float)){nearbyintf, floorf, ceilf, truncf}[mode & 3](x);
}

#undef _mm512_roundscale_ps
#define _mm512_roundscale_ps(x, mode) EACH_LANE(rounded((x)[i], mode))

/* ---- Integers ---- */

#define LANE_BY_LANE(name, argument, from, to, count, convert)    \
  static inline simde__m512i name(argument x) {                   \
    from in[count];                                               \
    to __attribute__((vector_size(64))) out;                      \
    __builtin_memcpy(in, &x, sizeof in);                          \
    for (int i = 0; i < count; i++) out[i] = convert(in[i]);      \
    return (simde__m512i)out;                                     \
  }

static inline int32_t nearest_integer(float x) { return fabsf(x) < 0x1p31f ? (int32_t)nearbyintf(x) : INT32_MIN; }

#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtps_epi32
LANE_BY_LANE(_mm512_cvtepi8_epi32, simde__m128i, int8_t, int32_t, 16, +)
LANE_BY_LANE(_mm512_cvtepu8_epi32, simde__m128i, uint8_t, int32_t, 16, +)
LANE_BY_LANE(_mm512_cvtepu8_epi16, simde__m256i, uint8_t, int16_t, 32, +)
LANE_BY_LANE(_mm512_cvtps_epi32, simde__m512, float, int32_t, 16, nearest_integer)

#undef _mm256_permutevar8x32_epi32 /* whose parameters would cut a vector literal at its commas */
#define _mm256_permutevar8x32_epi32 simde_mm256_permutevar8x32_epi32

#undef _mm512_madd_epi16 /* which it gives the masked form's parameters */
#define _mm512_madd_epi16 simde_mm512_madd_epi16

/* The features are claimed only now, or SIMDe would use the real instructions. */
#ifdef PRETEND_AVX512VNNI
#define __AVX512VNNI__ 1
#endif
#ifdef PRETEND_AVXVNNI
#define __AVXVNNI__ 1
#define _mm_dpwssd_avx_epi32 simde_mm_dpwssd_epi32
#define _mm_dpbusd_avx_epi32 simde_mm_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#endif
