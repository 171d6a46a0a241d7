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
