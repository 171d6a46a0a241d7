/* Depthwise kgroups of two taps, as int16 less the zero point. The kernel defines VECTORS first. */
#pragma once

#include "kernels/conv/depthwise_i8.h"

enum { TAPS = 2, KEEPS_ZERO_POINT = false };

INLINE vi32 load_weights(const char *from) { return vpairs_arrange(vi32_load(from)); }
INLINE vi32 dot(vi32 sum, vi32 kgroups, vi32 weights) { return vi32_dot2(sum, kgroups, weights); }
INLINE vi32 padding_kgroups(const struct integer_depthwise_args *args) { return (void)args, (vi32){0}; }

INLINE void spread_pixel(char *to, const uint8_t *first, const uint8_t *second, vi16 zero_points, const bool is_signed) {
#pragma GCC unroll 4
  for (int j = 0; j < VECTORS; j++) {
    const vi16 pairs = (vi16)vpairs_zip(first + j * LANES, second + j * LANES, is_signed);
    vi32_store(to + j * BYTES, vpairs_arrange((vi32)(pairs - zero_points)));
  }
}

INLINE void spread(const struct integer_depthwise_args *args, char *to, const uint8_t *line, const bool is_signed) {
  const int64_t width = args->x.in, stride = args->x.stride, dilation = args->x.dilation, step = args->pixel_stride;
  const int64_t kgroups = args->spreading.run_kgroups;
  const vi16 zero_points = (vi16){0} + (int16_t)(is_signed ? (int8_t)args->zero_point : args->zero_point);
  uint8_t padding[BYTES];
  vu8_store(padding, vu8_splat(args->zero_point));
  for (size_t run = 0; run < args->spreading.runs; run++)
    for (int64_t x = run * TAPS * dilation - args->x.before, end = x + kgroups * stride; x < end;) {
      const int64_t inside_end = x < 0 ? x : end < width - dilation ? end : width - dilation;
      for (; x < inside_end; x += stride, to += VECTORS * BYTES)
        spread_pixel(to, line + x * step, line + (x + dilation) * step, zero_points, is_signed);
      if (x >= end) break;
      const bool has_first = x >= 0 && x < width, has_second = x + dilation >= 0 && x + dilation < width;
      spread_pixel(to, has_first ? line + x * step : padding, has_second ? line + (x + dilation) * step : padding,
                   zero_points, is_signed);
      x += stride, to += VECTORS * BYTES;
    }
}
