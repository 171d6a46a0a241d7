/* K-groups of four bytes. A's top bits are flipped where the instruction wants the other signedness. */
#pragma once

#include "kernels/gemm/microkernel_i8.h"
#include "simd/integers.h"

enum { KR = 4, WEIGHT_BYTES = 4, SIGNED_A = DOT4_SIGNED };

INLINE vi32 load_a(const uint8_t *from, bool is_signed) {
  return (vi32)(vu8_load(from) ^ (uint8_t)(is_signed == SIGNED_A ? 0 : 0x80));
}

INLINE vi32 load_kgroup(const char *a) { return vi32_load_quad(a); }
INLINE vi32 load_weights(const uint8_t *b) { return vi32_load(b); }
INLINE vi32 dot(vi32 sum, vi32 a, vi32 b) { return vi32_dot4_by_quad(sum, a, b); }

/* Two weights cannot clip if their sum is within +-128, since 255 * 128 fits int16 and opposite signs
 * only cancel. Of any other two, the second goes to the list. Gives the list's end. */
INLINE uint8_t *list_excess(uint8_t *list, uint8_t *weights, size_t stride, size_t kgroups) {
  typedef uint16_t vu16 __attribute__((vector_size(BYTES)));
  for (size_t kgroup = 0; kgroup < kgroups; kgroup++, weights += stride) {
    const vi16 both = (vi16)vi32_load(weights), sum = ((vi16)((vu16)both << 8) >> 8) + (both >> 8);
    const vi32 excess = (vi32)(both & ((sum > 128) | (sum < -128)) & -256);
    if (vmask_all(vf32_equal(vf32_convert(excess), vf32_zero()))) continue;
    vi32_store(weights, (vi32)both ^ excess);
    *(unaligned_int32 *)list = (int32_t)kgroup;
    vi32_store(list + sizeof(int32_t), excess);
    list += sizeof(int32_t) + BYTES;
  }
  *(unaligned_int32 *)list = -1;
  return list + sizeof(int32_t);
}

#include "kernels/gemm/gather.h"
