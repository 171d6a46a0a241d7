/* Stands in for the compiler's header, so that AVX-512 kernels run as plain C through SIMDe. */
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
