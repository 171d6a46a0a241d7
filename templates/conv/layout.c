/* Runs an algorithm in either layout.
 *
 * In NCHW a band of rows is turned to NHWC, convolved and turned back while it is in cache.
 */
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
  const int64_t span = axis_span(&g->y);
  const size_t lines = g->transposed ? (rows + span) / g->y.stride + 1 : (rows - 1) * g->y.stride + span;
  return round_up(min_size(g->y.in, lines) * g->x.in * g->in_channels, CACHE_LINE / sizeof(float));
}

static void execute_nchw(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct geometry *g = &plan->geometry;
  const size_t in_plane = g->y.in * g->x.in, out_plane = g->y.out * g->x.out;
  const float *residual = residual_of(base, run);
  float *band_input = run->shared, *band_output = band_input + band_input_floats(g, plan->band_rows);
  for (size_t image = 0; image < g->batch; image++)
    for (int64_t row = 0, line; row < g->y.out; row += plan->band_rows) {
      const struct images band = {geometry_band(g, row, min_size(plan->band_rows, g->y.out - row), &line), band_input,
                                  residual ? band_output : NULL, band_output};
      const float *input = (const float *)run->inputs[0] + image * g->in_channels * in_plane + line * g->x.in;
      const size_t offset = image * g->out_channels * out_plane + row * g->x.out;
      const size_t pixels = output_pixels(&band.geometry);
      transpose(&run->team, band_input, g->in_channels, input, in_plane, g->in_channels, band.geometry.y.in * g->x.in);
      if (residual)
        transpose(&run->team, band_output, g->out_channels, residual + offset, out_plane, g->out_channels, pixels);
      plan->algorithm->run(plan, &band, &run->team);
      transpose(&run->team, (float *)run->output + offset, out_plane, band_output, g->out_channels, pixels,
                g->out_channels);
    }
}

static void execute_nhwc(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct images images = {plan->geometry, run->inputs[0], residual_of(base, run), run->output};
  plan->algorithm->run(plan, &images, &run->team);
}

void plan_layout(struct conv_plan *plan, at_layout layout) {
  const struct geometry *g = &plan->geometry;
  /* An image of one pixel has the same bytes in both layouts. */
  const bool turns = layout == AT_NCHW && plan->algorithm != &conv_planes &&
                     (g->y.in * g->x.in != 1 || g->y.out * g->x.out != 1);
  plan->base.execute = turns ? execute_nchw : execute_nhwc;
  if (!turns) return;
  /* Each band reads all the weights again, so it must not be much smaller than they are. */
  const size_t weight_floats = plan->base.layer ? layer_weight_floats(&plan->base.layer->options) : 0;
  plan->band_rows = band_rows_for(g, max_size(plan->base.threads * build.l2_bytes / 2 / sizeof(float), 2 * weight_floats));
  plan->base.shared_bytes =
      (band_input_floats(g, plan->band_rows) + plan->band_rows * g->x.out * g->out_channels) * sizeof(float);
}
