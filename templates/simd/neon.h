/* 128-bit vectors on AArch64. */
#pragma once

#include <arm_neon.h>

#include "simd/four_lanes.h"

#define VECTOR_REGISTER "w"

#define HAS_FMA 1
INLINE vf32 vf32_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }

INLINE vf32 vf32_select(vmask mask, vf32 yes, vf32 no) { return vbslq_f32((uint32x4_t)mask, yes, no); }
INLINE bool vmask_all(vmask mask) { return vminvq_u32((uint32x4_t)mask) != 0; }

INLINE vf32 vf32_at_most(vf32 x, vf32 bound) { return vminq_f32(x, bound); }
INLINE vf32 vf32_at_least(vf32 x, vf32 bound) { return vmaxq_f32(x, bound); }

INLINE vf32 vf32_sqrt(vf32 x) { return vsqrtq_f32(x); }
INLINE vf32 vf32_floor(vf32 x) { return vrndmq_f32(x); }
INLINE vf32 vf32_ceil(vf32 x) { return vrndpq_f32(x); }
INLINE vf32 vf32_round(vf32 x) { return vrndnq_f32(x); }
INLINE vf32 vf32_trunc(vf32 x) { return vrndq_f32(x); }

#define HAS_TABLE_MATH 0

/* Arm cores notice a run of whole-line stores by themselves. */
INLINE void vf32_stream(float *to, vf32 x) { vst1q_f32(to, x); }
INLINE void stream_fence(void) {}
