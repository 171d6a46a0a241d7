/* The dot step of unsigned nibbles, which lie in strips, with blocks of an int8 input. */
#pragma once

#include "kernels/gemm/microkernel_i8.h"
#include "kernels/gemm/strips.h"
#include "simd/narrow.h"

INLINE vi32 load_nibbles(const uint8_t *cells, int half) { return (vi32)((vu32)vi32_load(cells) >> 4 * half & 0x0F0F0F0F); }

#if defined(DOT4_MAY_CLIP) && !DOT4_MAY_CLIP
INLINE vi32 dot(vi32 sum, vi32 nibbles, vi32 a) { return vi32_dot4(sum, nibbles, a); }
INLINE vi32 total(vi32 sum) { return sum; }
#else
/* Each lane keeps two sums in int16, since half a block's products reach only 16 x 15 x 127. */
INLINE vi32 dot(vi32 sum, vi32 nibbles, vi32 a) { return (vi32)((vi16)sum + (vi16)vpairs_dot_bytes(nibbles, a)); }
INLINE vi32 total(vi32 sum) { return vi32_dot2((vi32){0}, vpairs_arrange(sum), vi32_splat(0x10001)); }
#endif

INLINE void add_block(float *sums, vi32 sum, const char *a, vf32 scale, vf32 zero_point) {
  const struct input_block *block = (const struct input_block *)a;
  const vf32 exact = vf32_fma(zero_point, vf32_splat(block->negated_sum), vf32_convert(total(sum)));
  vf32_store(sums, vf32_fma(exact * scale, vf32_splat(block->scale), vf32_load(sums)));
}
