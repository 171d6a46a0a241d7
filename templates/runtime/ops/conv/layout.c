/* Runs an algorithm in either layout.
 *
 * In NCHW a band of rows is turned to NHWC, convolved and turned back while it is in cache.
 */
#include "runtime/ops/conv/conv.h"
#include "runtime/ops/elementwise/bytes.h"

/* to[column][row] = from[row][column]. */
struct turn {
  size_t element_bytes;
  uint8_t *to;
  size_t to_stride;
  const uint8_t *from;
  size_t from_stride, rows, columns;
};

struct job {
  struct turn turn;
  size_t parts;
};

static void turn_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  enum { SQUARE = 16 };
  const struct job *job = context;
  struct turn t = job->turn;
  const bool by_rows = t.rows > t.columns;
  size_t *length = by_rows ? &t.rows : &t.columns;
  const struct range squares = share_of(divide_up(*length, SQUARE), job->parts, part);
  const size_t begin = min_size(squares.begin * SQUARE, *length);
  *length = min_size(squares.end * SQUARE, *length) - begin;
  t.to += begin * (by_rows ? 1 : t.to_stride) * t.element_bytes;
  t.from += begin * (by_rows ? t.from_stride : 1) * t.element_bytes;
  if (t.element_bytes == 1)
    transpose_bytes(t.to, t.to_stride, t.from, t.from_stride, t.rows, t.columns);
  else
    build.reorder->transpose((float *)t.to, t.to_stride, (const float *)t.from, t.from_stride, t.rows, t.columns,
                             t.rows);
}

static void transpose(const struct team *team, struct turn turn) {
  parallel_for(team, team->threads, turn_part, &(struct job){turn, team->threads});
}

/* Where a band's arrays start in the shared space. The residual is in the output's place if it can be. */
struct band_space {
  size_t output, residual, end;
};

static struct band_space band_space_of(const struct conv_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const at_plan *base = &plan->base;
  const size_t span = axis_span(&g->y), rows = plan->band_rows, outputs = rows * g->x.out * g->out_channels;
  const size_t lines =
      min_size(g->y.in, g->transposed ? (rows + span) / g->y.stride + 1 : (rows - 1) * g->y.stride + span);
  const size_t output = round_up(lines * g->x.in * g->in_channels * base->inputs[0].element_bytes, CACHE_LINE);
  const size_t end = output + outputs * base->output.element_bytes;
  if (base->input_count == 1 || base->inputs[1].may_be_output) return (struct band_space){output, output, end};
  return (struct band_space){output, end, end + outputs * base->inputs[1].element_bytes};
}

static void execute_nchw(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct geometry *g = &plan->geometry;
  const size_t in_plane = g->y.in * g->x.in, out_plane = g->y.out * g->x.out, channels = g->out_channels;
  const size_t in_bytes = base->inputs[0].element_bytes, out_bytes = base->output.element_bytes;
  const size_t residual_bytes = base->inputs[1].element_bytes;
  const struct band_space space = band_space_of(plan);
  const uint8_t *input = run->inputs[0], *residual = residual_of(base, run);
  uint8_t *shared = run->shared, *output = run->output;
  for (size_t image = 0; image < g->batch; image++)
    for (int64_t row = 0, line; row < g->y.out; row += plan->band_rows) {
      const struct images band = {
          .geometry = geometry_band(g, row, min_size(plan->band_rows, g->y.out - row), &line),
          .input_bytes = shared,
          .residual_bytes = residual ? shared + space.residual : NULL,
          .output_bytes = shared + space.output,
      };
      const size_t from = image * g->in_channels * in_plane + line * g->x.in;
      const size_t to = image * channels * out_plane + row * g->x.out, pixels = output_pixels(&band.geometry);
      transpose(&run->team, (struct turn){in_bytes, shared, g->in_channels, input + from * in_bytes, in_plane,
                                          g->in_channels, band.geometry.y.in * g->x.in});
      if (residual)
        transpose(&run->team, (struct turn){residual_bytes, shared + space.residual, channels,
                                            residual + to * residual_bytes, out_plane, channels, pixels});
      plan->algorithm->run(plan, &band, &run->team);
      transpose(&run->team, (struct turn){out_bytes, output + to * out_bytes, out_plane, band.output_bytes, channels,
                                          pixels, channels});
    }
}

static void execute_nhwc(const at_plan *base, const struct run *run) {
  const struct conv_plan *plan = (const struct conv_plan *)base;
  const struct images images = {
      .geometry = plan->geometry, .input = run->inputs[0], .residual = residual_of(base, run), .output = run->output};
  plan->algorithm->run(plan, &images, &run->team);
}

void plan_layout(struct conv_plan *plan, at_layout layout) {
  const struct geometry *g = &plan->geometry;
  at_plan *base = &plan->base;
  /* An image of one pixel has the same bytes in both layouts. */
  const bool turns = layout == AT_NCHW && plan->algorithm != &conv_planes &&
                     (g->y.in * g->x.in != 1 || g->y.out * g->x.out != 1);
  base->execute = turns ? execute_nchw : execute_nhwc;
  if (!turns) return;
  /* Each band reads all the weights again, so it must not be much smaller than they are. */
  const size_t weight_bytes = base->layer ? layer_weight_bytes(&base->layer->options) : 0;
  const size_t bytes = max_size(base->threads * build.l2_bytes / 2, 2 * weight_bytes);
  plan->band_rows = band_rows_for(g, bytes / base->output.element_bytes);
  base->shared_bytes = band_space_of(plan).end;
}
