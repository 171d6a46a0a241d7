/* Quantized convolution as a contraction for each group: a row of A is the window of one output pixel. */
#include "conv/conv.h"

/* Output pixels side by side on one line. */
struct segment {
  const struct integer_contraction *contraction;
  const uint8_t *image; /* at the group's first channel */
  int64_t y, x, count;
  char *to;
};

/* The outputs along an axis, within [begin, end), for which the inputs `first` to `last` of the window exist. */
static struct range inside(const struct axis *axis, int64_t first, int64_t last, int64_t begin, int64_t end) {
  const int64_t least = axis->before - first, most = axis->in - 1 + axis->before - last;
  int64_t low = begin, high = end;
  while (low < end && low * axis->stride < least) low++;
  while (high > low && (high - 1) * axis->stride > most) high--;
  return (struct range){low, high};
}

/* Copies `taps` neighbouring taps of the windows of some pixels. `line` is NULL for padding. */
static void copy_taps(const struct segment *s, struct range pixels, const uint8_t *line, int64_t ky, int64_t kx,
                      size_t taps) {
  const struct integer_blocking *b = s->contraction->blocking;
  const struct geometry *g = s->contraction->geometry;
  const size_t channels = g->in_channels / g->groups, term_bytes = b->tiles->terms == 2 ? 2 : 1;
  if (pixels.begin == pixels.end || !taps) return;
  char *to = s->to + (pixels.begin - s->x) * b->a_stride + (ky * g->x.kernel + kx) * channels * term_bytes;
  struct a_runs runs = runs_into(b, to, s->contraction->input_end);
  if (line) runs.from = line + (pixels.begin * g->x.stride + kx * g->x.dilation - g->x.before) * g->in_channels;
  runs.from_stride = g->x.stride * g->in_channels;
  runs.rows = pixels.end - pixels.begin;
  runs.terms = taps * channels;
  b->tiles->gather(&runs);
}

static void copy_tap_by_tap(const struct segment *s, struct range pixels, const uint8_t *line, int64_t ky) {
  const struct geometry *g = s->contraction->geometry;
  for (int64_t kx = 0; kx < g->x.kernel; kx++) {
    const struct range present = inside(&g->x, kx * g->x.dilation, kx * g->x.dilation, pixels.begin, pixels.end);
    copy_taps(s, (struct range){pixels.begin, present.begin}, NULL, ky, kx, 1);
    copy_taps(s, present, line, ky, kx, 1);
    copy_taps(s, (struct range){present.end, pixels.end}, NULL, ky, kx, 1);
  }
}

/* For a window whose row lies side by side in the image, but not wholly within it. */
static void copy_at_border(const struct segment *s, struct range pixels, const uint8_t *line, int64_t ky) {
  const struct axis *axis = &((const struct geometry *)s->contraction->geometry)->x;
  for (size_t x = pixels.begin; x < pixels.end; x++) {
    const int64_t left = x * axis->stride - axis->before;
    const int64_t first = clamp_index(-left, 0, axis->kernel), end = clamp_index(axis->in - left, first, axis->kernel);
    const struct range pixel = {x, x + 1};
    copy_taps(s, pixel, NULL, ky, 0, first);
    copy_taps(s, pixel, line, ky, first, end - first);
    copy_taps(s, pixel, NULL, ky, end, axis->kernel - end);
  }
}

static void gather_segment(const struct segment *s) {
  const struct geometry *g = s->contraction->geometry;
  const struct range all = {s->x, s->x + s->count};
  /* Where a row of the window lies side by side in the image, it is one long run. */
  const bool whole_rows = g->groups == 1 && g->x.dilation == 1;
  const struct range middle = inside(&g->x, 0, g->x.kernel - 1, all.begin, all.end);
  for (int64_t ky = 0; ky < g->y.kernel; ky++) {
    const int64_t y = s->y * g->y.stride + ky * g->y.dilation - g->y.before;
    if (y < 0 || y >= g->y.in) {
      copy_taps(s, all, NULL, ky, 0, g->x.kernel);
      continue;
    }
    const uint8_t *line = s->image + y * g->x.in * g->in_channels;
    if (!whole_rows) {
      copy_tap_by_tap(s, all, line, ky);
      continue;
    }
    copy_at_border(s, (struct range){all.begin, middle.begin}, line, ky);
    copy_taps(s, middle, line, ky, 0, g->x.kernel);
    copy_at_border(s, (struct range){middle.end, all.end}, line, ky);
  }
}

static void gather_windows(const struct integer_contraction *c, size_t group, struct range rows, char *to) {
  const struct geometry *g = c->geometry;
  const size_t lines = rows.begin / g->x.out, image_bytes = g->y.in * g->x.in * g->in_channels;
  const uint8_t *image = c->input + lines / g->y.out * image_bytes + group * (g->in_channels / g->groups);
  struct segment s = {c, image, lines % g->y.out, rows.begin % g->x.out, 0, to};
  for (size_t left = rows.end - rows.begin; left; left -= s.count, s.x = 0) {
    s.count = min_size(left, g->x.out - s.x);
    gather_segment(&s);
    s.to += s.count * c->blocking->a_stride;
    if (++s.y == g->y.out) s.y = 0, s.image += image_bytes;
  }
}

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const struct integer_contraction contraction = {
      .blocking = &plan->integer_blocking,
      .rows = output_pixels(g),
      .groups = g->groups,
      .input = images->input_bytes,
      .input_end = images->input_bytes + input_elements(g),
      .residual = images->residual_bytes,
      .output = images->output_bytes,
      .gather = is_pointwise(&plan->geometry) ? NULL : gather_windows,
      .geometry = g,
  };
  contract_integers(&contraction, team, plan_tasks(&plan->base));
}

static at_status prepare(struct conv_plan *plan) {
  TRY(integer_blocking_for(&plan->integer_blocking, &plan->base, output_pixels(&plan->geometry)));
  plan->base.scratch_bytes = plan->integer_blocking.scratch_bytes;
  return AT_OK;
}

const struct conv_algorithm conv_integer_dense = {"gemm", NULL, prepare, run};
