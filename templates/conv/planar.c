/* NCHW in and out. A band of rows is turned to NHWC, convolved and turned back while it is in cache. */
#include "conv/conv.h"

struct turn {
  float *to;
  const float *from;
  size_t to_stride, from_stride, rows, columns, parts;
};

static void turn_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  enum { SQUARE = 16 };
  const struct turn *t = context;
  const bool by_rows = t->rows > t->columns;
  const size_t length = by_rows ? t->rows : t->columns;
  const struct range squares = share_of(divide_up(length, SQUARE), t->parts, part);
  const size_t begin = min_size(squares.begin * SQUARE, length), count = min_size(squares.end * SQUARE, length) - begin;
  if (by_rows)
    build.reorder->transpose(t->to + begin, t->to_stride, t->from + begin * t->from_stride, t->from_stride, count,
                             t->columns, count);
  else
    build.reorder->transpose(t->to + begin * t->to_stride, t->to_stride, t->from + begin, t->from_stride, t->rows,
                             count, t->rows);
}

static void transpose(const struct team *team, float *to, size_t to_stride, const float *from, size_t from_stride,
                      size_t rows, size_t columns) {
  const struct turn turn = {to, from, to_stride, from_stride, rows, columns, team->threads};
  parallel_for(team, turn.parts, turn_part, &turn);
}

static size_t band_input_floats(const struct geometry *g, size_t rows) {
  const size_t lines = min_size(g->y.in, (rows - 1) * g->y.stride + axis_span(&g->y));
  return round_up(lines * g->x.in * g->in_channels, CACHE_LINE / sizeof(float));
}

static void execute(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct geometry *g = &plan->geometry;
  const size_t in_plane = g->y.in * g->x.in, out_plane = g->y.out * g->x.out;
  const float *residual = residual_of(base, run);
  float *band_input = run->shared, *band_output = band_input + band_input_floats(g, plan->band_rows);
  struct images band = {*g, band_input, residual ? band_output : NULL, band_output};
  struct axis *y = &band.geometry.y;
  band.geometry.batch = 1;

  for (size_t image = 0; image < g->batch; image++)
    for (int64_t row = 0; row < g->y.out; row += plan->band_rows) {
      y->out = min_size(plan->band_rows, g->y.out - row);
      const int64_t top = row * y->stride - g->y.before, first_line = clamp_index(top, 0, g->y.in);
      y->in = clamp_index(top + (y->out - 1) * y->stride + axis_span(y), 0, g->y.in) - first_line;
      y->before = first_line - top;

      const float *input = (const float *)run->inputs[0] + image * g->in_channels * in_plane + first_line * g->x.in;
      const size_t offset = image * g->out_channels * out_plane + row * g->x.out, pixels = y->out * g->x.out;
      transpose(&run->team, band_input, g->in_channels, input, in_plane, g->in_channels, y->in * g->x.in);
      if (residual)
        transpose(&run->team, band_output, g->out_channels, residual + offset, out_plane, g->out_channels, pixels);
      plan->algorithm->run(plan, &band, &run->team);
      transpose(&run->team, (float *)run->output + offset, out_plane, band_output, g->out_channels, pixels,
                g->out_channels);
    }
}

void plan_planar(struct conv_plan *plan) {
  /* Each band reads all the weights again, so it must not be much smaller than they are. */
  const struct geometry *g = &plan->geometry;
  const size_t weight_floats = layer_weight_floats(&plan->base.layer->options);
  const size_t floats = max_size(plan->base.threads * build.l2_bytes / 2 / sizeof(float), weight_floats);
  const size_t row_floats = g->y.stride * g->x.in * g->in_channels + g->x.out * g->out_channels;
  plan->band_rows = even_block(g->y.out, max_size(1, floats / max_size(row_floats, 1)));
  plan->base.shared_bytes =
      (band_input_floats(g, plan->band_rows) + plan->band_rows * g->x.out * g->out_channels) * sizeof(float);
  plan->base.execute = execute;
}
