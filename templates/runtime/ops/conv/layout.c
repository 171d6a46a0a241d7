/* Runs an algorithm in either layout.
 *
 * In NCHW a band of rows is transposed to NHWC, computed, and transposed back while it is in cache.
 */
#include "kernels/gemm/reorder.h"
#include "runtime/ops/common/bytes.h"
#include "runtime/ops/conv/window.h"

/* to[column][row] = from[row][column]. */
struct transposition {
  size_t element_bytes;
  uint8_t *to;
  size_t to_stride;
  const uint8_t *from;
  size_t from_stride, rows, columns;
};

struct job {
  const struct isa *isa;
  struct transposition matrix;
  size_t parts;
};

static void transpose_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  enum { SQUARE = 16 };
  const struct job *job = context;
  struct transposition t = job->matrix;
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
    job->isa->reorder->transpose((float *)t.to, t.to_stride, (const float *)t.from, t.from_stride, t.rows, t.columns,
                             t.rows);
}

static void transpose(const at_plan *plan, const struct team *team, struct transposition matrix) {
  parallel_for(team, team->threads, transpose_part, &(struct job){plan->context.isa, matrix, team->threads});
}

/* Where a band's arrays start in the shared space. The residual is in the output's place if it can be. */
struct band_space {
  size_t output, residual, end;
};

static struct band_space band_space_of(const struct window_plan *plan) {
  const struct geometry *g = &plan->geometry;
  const at_plan *base = &plan->base;
  const size_t span = axis_span(&g->y), rows = plan->band_rows, outputs = rows * g->x.out * g->out_channels;
  const size_t reached = g->transposed ? (rows + span) / g->y.stride + 1 : (rows - 1) * g->y.stride + span;
  const size_t lines = plan->least_images ? (size_t)g->y.in : min_size(g->y.in, reached);
  const size_t output = round_up(lines * g->x.in * g->in_channels * base->inputs[0].element_bytes, CACHE_LINE);
  const size_t end = output + outputs * base->outputs[0].element_bytes;
  if (base->input_count == 1 || base->inputs[1].may_be_output) return (struct band_space){output, output, end};
  return (struct band_space){output, end, end + outputs * base->inputs[1].element_bytes};
}

static at_status run_transposing(const at_plan *base, const struct run *run) {
  const struct window_plan *plan = (const struct window_plan *)base;
  const struct geometry *g = &plan->geometry;
  const size_t in_plane = g->y.in * g->x.in, out_plane = g->y.out * g->x.out, channels = g->out_channels;
  const size_t in_bytes = base->inputs[0].element_bytes, out_bytes = base->outputs[0].element_bytes;
  const size_t residual_bytes = base->inputs[1].element_bytes;
  const struct band_space space = band_space_of(plan);
  const uint8_t *input = run->inputs[0], *residual = residual_of(base, run);
  uint8_t *shared = (uint8_t *)run->shared + plan->spare_bytes, *output = run->outputs[0];
  for (size_t image = run->rows.begin; image < run->rows.end; image++)
    for (int64_t row = 0, line; row < g->y.out; row += plan->band_rows) {
      struct images band = {
          .geometry = geometry_band(g, row, min_size(plan->band_rows, g->y.out - row), &line),
          .input_bytes = shared,
          .residual_bytes = residual ? shared + space.residual : NULL,
          .output_bytes = shared + space.output,
          .spare = run->shared,
      };
      if (plan->least_images) band.geometry.y = g->y, line = 0;
      const size_t from = image * g->in_channels * in_plane + line * g->x.in;
      const size_t to = image * channels * out_plane + row * g->x.out, pixels = output_pixels(&band.geometry);
      transpose(base, &run->team,
                (struct transposition){in_bytes, shared, g->in_channels, input + from * in_bytes, in_plane,
                                          g->in_channels, band.geometry.y.in * g->x.in});
      if (residual)
        transpose(base, &run->team,
                (struct transposition){residual_bytes, shared + space.residual, channels,
                                            residual + to * residual_bytes, out_plane, channels, pixels});
      plan->run(plan, &band, &run->team);
      transpose(base, &run->team,
                (struct transposition){out_bytes, output + to * out_bytes, out_plane, band.output_bytes, channels,
                                          pixels, channels});
    }
  return AT_OK;
}

/* Whole images are computed together, and any other rows as a band of their image. */
static void run_lines(const struct window_plan *plan, const struct run *run, struct range lines) {
  const at_plan *base = &plan->base;
  const size_t height = plan->geometry.y.out;
  const struct images all = {
      .geometry = plan->geometry, .input = run->inputs[0], .residual = residual_of(base, run), .output = run->outputs[0]};
  for (size_t line = lines.begin, count; line < lines.end; line += count) {
    const size_t whole_images = line % height ? 0 : (lines.end - line) / height;
    count = whole_images ? whole_images * height : min_size(lines.end - line, height - line % height);
    struct images part = images_band(base, &all, line / height, line % height, count);
    if (whole_images) {
      const struct geometry *g = &all.geometry;
      part.geometry = *g;
      part.geometry.batch = whole_images;
      /* The band leaves out the input's first lines if padding crops all that they add to. */
      part.input_bytes = all.input_bytes + line / height * g->y.in * g->x.in * g->in_stride * base->inputs[0].element_bytes;
    }
    part.spare = run->shared;
    plan->run(plan, &part, &run->team);
  }
}

static at_status run_nhwc(const at_plan *base, const struct run *run) {
  run_lines((const struct window_plan *)base, run, run->rows);
  return AT_OK;
}

/* An algorithm may read all of a whole image, even lines that are in no window. */
static struct range lines_read(const at_plan *base, struct range rows) {
  const struct geometry *g = &((const struct window_plan *)base)->geometry;
  const size_t height = g->y.out, line_bytes = g->x.in * g->in_channels * base->inputs[0].element_bytes;
  int64_t first = 0, last = 0, lines = 0;
  if (rows.begin % height) geometry_band(g, rows.begin % height, 1, &first);
  if (rows.end % height) lines = geometry_band(g, rows.end % height - 1, 1, &last).y.in;
  return (struct range){(rows.begin / height * g->y.in + first) * line_bytes, (rows.end / height * g->y.in + last + lines) * line_bytes};
}

static at_status run_images(const at_plan *base, const struct run *run) {
  const struct window_plan *plan = (const struct window_plan *)base;
  const size_t lines = plan->geometry.y.out * max_size(plan->least_images, 1);
  run_lines(plan, run, (struct range){run->rows.begin * lines, run->rows.end * lines});
  return AT_OK;
}

at_status plan_layout(struct window_plan *plan, at_layout layout) {
  struct geometry *g = &plan->geometry;
  at_plan *base = &plan->base;
  base->shared_bytes = plan->spare_bytes;
  if (layout == AT_NHWC) {
    g->in_stride = base->inputs[0].row_stride;
    g->out_stride = base->outputs[0].row_stride;
    base->rows = plan->least_images ? g->batch / plan->least_images : g->batch * g->y.out;
    base->run = plan->least_images ? run_images : run_nhwc;
    if (!plan->least_images && !g->transposed) base->bytes_read = lines_read;
    return AT_OK;
  }
  if (base->inputs[0].strides || base->outputs[0].strides) return invalid("images in NCHW must be dense");
  base->rows = g->batch;
  /* An image of one pixel has the same bytes in both layouts. */
  base->run = plan->reads_nchw || (g->y.in * g->x.in == 1 && g->y.out * g->x.out == 1) ? run_images : run_transposing;
  if (base->run == run_images) return AT_OK;
  /* Each band reads all the weights again, so it must not be much smaller than they are. */
  const size_t weight_bytes = base->layer ? layer_weight_bytes(&base->layer->options) : 0;
  const size_t bytes = max_size(base->threads * base->context.isa->l2_bytes / 2, 2 * weight_bytes);
  plan->band_rows = plan->least_images ? (size_t)g->y.out : band_rows_for(g, bytes / base->outputs[0].element_bytes);
  base->shared_bytes += band_space_of(plan).end;
  return AT_OK;
}
