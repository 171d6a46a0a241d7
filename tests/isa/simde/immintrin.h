/* Stands in for the compiler's header, so that AVX-512 kernels run as plain C through SIMDe. */
#pragma once

#define SIMDE_NO_NATIVE
#define SIMDE_ENABLE_NATIVE_ALIASES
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
