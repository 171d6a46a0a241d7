/* The sizes of a window's output, and bands of its rows. */
#include <inttypes.h>

#include "runtime/ops/conv/window.h"

static at_status measure_axis(struct axis *axis, const struct layer_options *options, size_t index, int64_t size,
                              bool ceil_mode) {
  const char *name = index ? "width" : "height";
  *axis = (struct axis){size, 0, options->kernel[index], options->stride[index], options->dilation[index],
                        options->padding[index], options->padding[index + 2]};
  if (size > INT32_MAX && options->kind == AT_CONV_TRANSPOSE2D && axis->stride > 1)
    return invalid("x has a %s of %" PRId64 ", expected at most %d", name, size, INT32_MAX);
  const int64_t padding = axis->before + axis->after;
  if (options->kind == AT_CONV_TRANSPOSE2D) {
    axis->out = transposed_outputs(size, axis_span(axis), axis->stride, padding, options->output_padding[index]);
    if (size > 0 && axis->out > 0) return AT_OK;
    return invalid("x has a %s of %" PRId64 ", expected enough to leave an output after the padding", name, size);
  }
  axis->out = window_outputs(size, axis_span(axis), axis->stride, axis->before, axis->after, ceil_mode);
  if (axis->out > 0) return AT_OK;
  return invalid("x has a %s of %" PRId64 " with its padding, expected at least the kernel's %" PRId64, name,
                 size + padding, axis_span(axis));
}

at_status geometry_init(struct geometry *g, const struct layer_options *options, bool ceil_mode,
                        const at_shape *input, at_shape *output) {
  const bool planar = options->layout == AT_NCHW;
  if (input->rank != 4 || input->dims[planar ? 1 : 3] != options->in_channels)
    return invalid(planar ? "x has shape %s, expected (batch, %" PRId64 ", height, width)"
                          : "x has shape %s, expected (batch, height, width, %" PRId64 ")",
                   SHAPE_TEXT(input), options->in_channels);
  g->batch = input->dims[0];
  g->in_channels = options->in_channels;
  g->out_channels = options->out_channels;
  g->in_stride = g->in_channels;
  g->out_stride = g->out_channels;
  g->groups = options->groups;
  g->transposed = options->kind == AT_CONV_TRANSPOSE2D;
  TRY(measure_axis(&g->y, options, 0, input->dims[1 + planar], ceil_mode));
  TRY(measure_axis(&g->x, options, 1, input->dims[2 + planar], ceil_mode));
  *output = planar ? (at_shape){4, {g->batch, g->out_channels, g->y.out, g->x.out}}
                   : (at_shape){4, {g->batch, g->y.out, g->x.out, g->out_channels}};
  return AT_OK;
}

struct geometry geometry_band(const struct geometry *g, int64_t row, int64_t rows, int64_t *first_line) {
  const struct axis *y = &g->y;
  const int64_t last = row + rows - 1;
  const int64_t top = g->transposed ? divide_down(row + y->before - axis_span(y), y->stride) + 1
                                    : row * y->stride - y->before;
  const int64_t bottom =
      g->transposed ? (last + y->before) / y->stride + 1 : last * y->stride - y->before + axis_span(y);
  *first_line = clamp_index(top, 0, y->in);
  struct geometry band = *g;
  band.batch = 1;
  band.y.out = rows;
  band.y.in = clamp_index(bottom, *first_line, y->in) - *first_line;
  band.y.before = g->transposed ? y->before + row - *first_line * y->stride : *first_line - top;
  band.y.after = y->in + y->after - *first_line - band.y.in;
  return band;
}

struct images images_band(const at_plan *plan, const struct images *images, size_t image, int64_t row, int64_t rows) {
  const struct geometry *g = &images->geometry;
  int64_t line;
  const struct geometry band = geometry_band(g, row, min_size(rows, g->y.out - row), &line);
  const size_t from = (image * g->y.in + line) * g->x.in * g->in_stride;
  const size_t to = (image * g->y.out + row) * g->x.out * g->out_stride;
  return (struct images){
      .geometry = band,
      .input_bytes = images->input_bytes + from * plan->inputs[0].element_bytes,
      .residual_bytes = images->residual_bytes ? images->residual_bytes + to * plan->inputs[1].element_bytes : NULL,
      .output_bytes = images->output_bytes + to * plan->outputs[0].element_bytes,
  };
}

size_t band_rows_for(const struct geometry *g, size_t elements) {
  const size_t line = g->x.in * g->in_channels;
  const size_t row_elements = (g->transposed ? line / g->y.stride : line * g->y.stride) + g->x.out * g->out_channels;
  const size_t rows = even_block(g->y.out, max_size(1, elements / max_size(row_elements, 1)));
  return min_size(round_up(rows, 4), g->y.out); /* whole Winograd tiles, and whole phases */
}
