/* Quantized convolution as a gemm for each group: a row of A is the window of one output pixel. */
#include "runtime/ops/conv/conv.h"

/* Output pixels side by side on one line. */
struct segment {
  const struct gemm_i8 *gemm;
  const uint8_t *image; /* at the group's first channel */
  size_t channels;      /* of the group */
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

/* Some taps of the windows of some pixels, with no source yet. Taps count along the window's rows. */
static inline struct a_runs runs_for(const struct segment *s, struct range pixels, size_t first_tap, size_t taps) {
  const struct blocking_i8 *b = s->gemm->blocking;
  char *to = s->to + (pixels.begin - s->x) * b->a_stride + first_tap * s->channels * a_element_bytes(b);
  struct a_runs runs = runs_into(b, to, s->gemm->input_end);
  runs.rows = pixels.end - pixels.begin;
  runs.k = taps * s->channels;
  return runs;
}

static void pad_taps(const struct segment *s, struct range pixels, size_t first_tap, size_t taps) {
  if (pixels.begin == pixels.end || !taps) return;
  const struct a_runs runs = runs_for(s, pixels, first_tap, taps);
  s->gemm->blocking->gather(&runs);
}

/* Writes the columns `written` of the rows `down` of some windows. The image has the columns `present`. */
static void copy_taps(const struct segment *s, struct range pixels, struct range down, struct range written,
                      struct range present) {
  const struct geometry *g = s->gemm->geometry;
  const size_t first_tap = down.begin * g->x.kernel + written.begin, line = g->x.in * g->in_channels;
  if (pixels.begin == pixels.end || down.begin == down.end) return;
  if (present.begin == present.end) {
    pad_taps(s, pixels, first_tap, (down.end - down.begin) * (written.end - written.begin));
    return;
  }
  const size_t y = s->y * g->y.stride + down.begin * g->y.dilation - g->y.before;
  const size_t x = pixels.begin * g->x.stride + present.begin * g->x.dilation - g->x.before;
  struct a_runs runs = runs_for(s, pixels, first_tap, present.end - present.begin);
  runs.from = s->image + y * line + x * g->in_channels;
  runs.from_stride = g->x.stride * g->in_channels;
  runs.runs = down.end - down.begin;
  runs.run_stride = g->y.dilation * line;
  runs.before = (present.begin - written.begin) * s->channels;
  runs.after = (written.end - present.end) * s->channels;
  s->gemm->blocking->gather(&runs);
}

static void copy_tap_by_tap(const struct segment *s, struct range pixels, struct range down) {
  const struct axis *axis = &((const struct geometry *)s->gemm->geometry)->x;
  for (size_t ky = down.begin; ky < down.end; ky++)
    for (size_t kx = 0; kx < (size_t)axis->kernel; kx++) {
      const struct range present = inside(axis, kx * axis->dilation, kx * axis->dilation, pixels.begin, pixels.end);
      const struct range tap = {kx, kx + 1};
      pad_taps(s, (struct range){pixels.begin, present.begin}, ky * axis->kernel + kx, 1);
      copy_taps(s, present, (struct range){ky, ky + 1}, tap, tap);
      pad_taps(s, (struct range){present.end, pixels.end}, ky * axis->kernel + kx, 1);
    }
}

/* Where a row of the window lies side by side in the image, it is one long run. */
static void copy_row_by_row(const struct segment *s, struct range pixels, struct range down) {
  const struct axis *axis = &((const struct geometry *)s->gemm->geometry)->x;
  const struct range across = {0, axis->kernel}, middle = inside(axis, 0, axis->kernel - 1, pixels.begin, pixels.end);
  for (size_t x = pixels.begin; x < middle.begin; x++)
    copy_taps(s, (struct range){x, x + 1}, down, across, present_taps(axis, x));
  copy_taps(s, middle, down, across, across);
  for (size_t x = middle.end; x < pixels.end; x++)
    copy_taps(s, (struct range){x, x + 1}, down, across, present_taps(axis, x));
}

static void gather_segment(const struct segment *s) {
  const struct geometry *g = s->gemm->geometry;
  const struct range pixels = {s->x, s->x + s->count}, down = present_taps(&g->y, s->y);
  pad_taps(s, pixels, 0, down.begin * g->x.kernel);
  (g->groups == 1 && g->x.dilation == 1 ? copy_row_by_row : copy_tap_by_tap)(s, pixels, down);
  pad_taps(s, pixels, down.end * g->x.kernel, (g->y.kernel - down.end) * g->x.kernel);
}

static void gather_windows(const struct gemm_i8 *c, size_t group, struct range rows, char *to) {
  const struct geometry *g = c->geometry;
  const size_t lines = rows.begin / g->x.out, image_bytes = g->y.in * g->x.in * g->in_channels;
  const size_t channels = g->in_channels / g->groups;
  const uint8_t *image = c->input + lines / g->y.out * image_bytes + group * channels;
  struct segment s = {c, image, channels, lines % g->y.out, rows.begin % g->x.out, 0, to};
  for (size_t left = rows.end - rows.begin; left; left -= s.count, s.x = 0) {
    s.count = min_size(left, g->x.out - s.x);
    gather_segment(&s);
    s.to += s.count * c->blocking->a_stride;
    if (++s.y == g->y.out) s.y = 0, s.image += image_bytes;
  }
}

static bool is_identity(const struct axis *axis) { return axis->kernel == 1 && axis->stride == 1 && axis->out == axis->in; }

static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const struct gemm_i8 gemm = {
      .blocking = &plan->blocking_i8,
      .rows = output_pixels(g),
      .groups = g->groups,
      .input = images->input_bytes,
      .input_end = images->input_bytes + input_elements(g),
      .input_stride = g->in_channels,
      .residual = images->residual_bytes,
      .output = images->output_bytes,
      .output_stride = g->out_stride,
      .gather = is_identity(&plan->geometry.y) && is_identity(&plan->geometry.x) ? NULL : gather_windows,
      .geometry = g,
  };
  gemm_i8_compute(&gemm, team, plan_tasks(&plan->base));
}

static at_status prepare(struct conv_plan *plan) {
  TRY(blocking_i8_for(&plan->blocking_i8, &plan->base, &plan->epilogue, output_pixels(&plan->geometry)));
  plan->base.scratch_bytes = plan->blocking_i8.scratch_bytes;
  return AT_OK;
}

const struct conv_algorithm conv_dense_i8 = {prepare, run};
