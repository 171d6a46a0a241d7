/* Depthwise kgroups of four taps, as bytes, with the first tap on top. The kernel defines VECTORS first.
 *
 * Neighbouring kgroups share taps, so each is the one before with its new taps shifted in.
 */
#pragma once

#include "kernels/conv/depthwise_i8.h"

enum { TAPS = 4, KEEPS_ZERO_POINT = true };

INLINE vi32 load_weights(const char *from) { return vi32_load(from); }
INLINE vi32 dot(vi32 sum, vi32 kgroups, vi32 weights) { return vi32_dot4(sum, kgroups, weights); }

/* To the signedness that the instruction wants. */
INLINE uint8_t flip_of(bool is_signed) { return is_signed == DOT4_SIGNED ? 0 : 0x80; }

INLINE vi32 padding_kgroups(const struct integer_depthwise_args *args) {
  return (vi32)vu8_splat(args->zero_point ^ flip_of(args->is_signed));
}

INLINE void shift_in(vu32 kgroups[VECTORS], const uint8_t *pixel, const bool is_signed) {
#pragma GCC unroll 4
  for (int j = 0; j < VECTORS; j++)
    kgroups[j] = kgroups[j] << 8 | ((vu32)vi32_load_bytes(pixel + j * LANES, false) ^ flip_of(is_signed));
}

INLINE void spread_runs(const struct integer_depthwise_args *args, char *to, const uint8_t *line, const bool is_signed,
                        const int shared_taps) {
  /* Offsets within the line. Those on its left wrap around, so one test finds padding on both sides. */
  const size_t pixel = args->pixel_stride, end = args->x.in * pixel;
  const size_t tap_step = args->x.dilation * pixel, kgroup_step = args->x.stride * pixel;
  uint8_t padding[BYTES];
  vu8_store(padding, vu8_splat(args->zero_point));
  for (size_t run = 0; run < args->spreading.runs; run++) {
    vu32 kgroups[VECTORS] = {0};
    size_t first = run * TAPS * tap_step - args->x.before * pixel;
#pragma GCC unroll 4
    for (int tap = 0; tap < shared_taps; tap++, first += tap_step)
      shift_in(kgroups, first < end ? line + first : padding, is_signed);
    for (size_t left = args->spreading.run_kgroups; left; left--, first += kgroup_step, to += VECTORS * BYTES) {
#pragma GCC unroll 4
      for (int tap = 0; tap < TAPS - shared_taps; tap++) {
        const size_t offset = first + tap * tap_step;
        shift_in(kgroups, offset < end ? line + offset : padding, is_signed);
      }
#pragma GCC unroll 4
      for (int j = 0; j < VECTORS; j++) vi32_store(to + j * BYTES, (vi32)kgroups[j]);
    }
  }
}

INLINE void spread(const struct integer_depthwise_args *args, char *to, const uint8_t *line, const bool is_signed) {
  if (args->x.stride == args->x.dilation)
    spread_runs(args, to, line, is_signed, 3);
  else if (args->x.stride == 2 * args->x.dilation)
    spread_runs(args, to, line, is_signed, 2);
  else
    spread_runs(args, to, line, is_signed, 0);
}
