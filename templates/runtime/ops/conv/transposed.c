/* Transposed convolution without inserted zeros.
 *
 * The outputs that are `stride` apart form a phase. They all use the same few taps, so each phase is an
 * ordinary convolution with stride 1, whose results are spread out over the output.
 */
#include "runtime/ops/conv/conv.h"

/* Taps that are `period` apart serve the same phase. Packing puts each such class together, reversed. */
static int64_t tap_period(int64_t stride, int64_t dilation) {
  int64_t a = stride, b = dilation;
  while (b) {
    const int64_t rest = a % b;
    a = b, b = rest;
  }
  return stride / a;
}

struct phase {
  struct axis axis;   /* of the ordinary convolution; its kernel is 0 if no tap reaches the phase */
  size_t taps_before; /* in earlier classes */
};

static struct phase phase_of(const struct axis *axis, int64_t first_output) {
  const int64_t period = tap_period(axis->stride, axis->dilation);
  struct phase phase = {{axis->in, divide_up(axis->out - first_output, axis->stride), 0, 1, 1, 0, 0}, 0};
  for (int64_t tap = 0; tap < period && tap < axis->kernel; tap++) {
    const int64_t count = divide_up(axis->kernel - tap, period), last = tap + (count - 1) * period;
    const int64_t offset = last * axis->dilation - first_output - axis->before;
    if (offset % axis->stride == 0) {
      phase.axis.kernel = count;
      phase.axis.dilation = period * axis->dilation / axis->stride;
      phase.axis.before = offset / axis->stride;
      break;
    }
    phase.taps_before += count;
  }
  return phase;
}

/* A phase that no tap reaches is an empty sum, which still gets its bias, residual and activation. */
static struct geometry phase_geometry(const struct geometry *g, const struct axis *y, const struct axis *x) {
  struct geometry phase = {1, g->in_channels, g->out_channels, g->groups, *y, *x, false, g->in_stride, g->out_stride};
  if (!y->kernel || !x->kernel) phase.in_channels = 0, phase.y.kernel = phase.x.kernel = 1;
  return phase;
}

static void run_band(const struct conv_plan *plan, const struct images *band, const struct team *team) {
  const struct geometry *g = &band->geometry;
  const size_t channels = g->in_channels / g->groups;
  for (int64_t row = 0; row < g->y.stride && row < g->y.out; row++)
    for (int64_t column = 0; column < g->x.stride && column < g->x.out; column++) {
      const struct phase y = phase_of(&g->y, row), x = phase_of(&g->x, column);
      const size_t offset = (row * g->x.out + column) * g->out_stride;
      const struct images images = {
          .geometry = phase_geometry(g, &y.axis, &x.axis),
          .input = band->input,
          .residual = band->residual ? band->residual + offset : NULL,
          .output = band->output + offset,
      };
      struct blocking blocking;
      window_blocking(&blocking, plan, &images.geometry, false);
      struct gemm first = window_gemm(plan, &blocking, &images);
      first.panel_k = g->y.kernel * g->x.kernel * channels;
      first.first_k = blocking.depth ? (y.taps_before * g->x.kernel + y.axis.kernel * x.taps_before) * channels : 0;
      first.c_stride *= g->x.stride;
      first.segment_rows = x.axis.out;
      first.segment_stride = g->y.stride * g->x.out * g->out_stride;
      run_groups(plan, &first, team);
    }
}

/* Band by band, so that all the phases find the input, and each other's cache lines, in L2. */
static void run(const struct conv_plan *plan, const struct images *images, const struct team *team) {
  const struct geometry *g = &images->geometry;
  const size_t weight_floats = layer_weight_bytes(&plan->base.layer->options) / sizeof(float);
  const size_t l2_floats = plan->base.context.isa->l2_bytes / sizeof(float);
  const size_t rows = band_rows_for(g, max_size(team->threads * l2_floats / 2, 4 * weight_floats));
  for (size_t image = 0; image < g->batch; image++)
    for (int64_t row = 0; row < g->y.out; row += rows) {
      const struct images band = images_band(&plan->base, images, image, row, rows);
      run_band(plan, &band, team);
    }
}

/* PyTorch's [channel][output][tap] becomes [group][panel][tap, by class][channel][output]. */
static void pack(const struct isa *isa, const at_layer *layer, struct packing packing, void *packed) {
  (void)isa;
  const struct layer_options *o = &layer->options;
  const size_t outputs = o->out_channels / o->groups, channels = o->in_channels / o->groups;
  const int64_t height = o->kernel[0], width = o->kernel[1], taps = height * width;
  const int64_t down = tap_period(o->stride[0], o->dilation[0]), across = tap_period(o->stride[1], o->dilation[1]);
  float *panel = packed;
  for (int64_t group = 0; group < o->groups; group++)
    for (size_t first = 0; first < outputs; first += packing.width) {
      const size_t columns = panel_width(packing, outputs - first), count = min_size(columns, outputs - first);
      for (size_t channel = 0; channel < channels; channel++) {
        const float *filters = layer->weight + ((group * channels + channel) * outputs + first) * taps;
        float *row = panel + channel * columns;
        for (int64_t top = 0; top < down && top < height; top++)
          for (int64_t left = 0; left < across && left < width; left++)
            for (int64_t y = top + (height - 1 - top) / down * down; y >= 0; y -= down)
              for (int64_t x = left + (width - 1 - left) / across * across; x >= 0; x -= across) {
                for (size_t j = 0; j < columns; j++) row[j] = j < count ? filters[j * taps + y * width + x] : 0;
                row += channels * columns;
              }
      }
      panel += taps * channels * columns;
    }
}

static at_status prepare(struct conv_plan *plan) {
  /* Classes have one of two sizes along each axis, and either may need the more scratch space. */
  const struct geometry *g = &plan->geometry;
  const int64_t down = tap_period(g->y.stride, g->y.dilation), across = tap_period(g->x.stride, g->x.dilation);
  struct axis y = phase_of(&g->y, 0).axis, x = phase_of(&g->x, 0).axis;
  for (y.kernel = g->y.kernel / down; y.kernel <= g->y.kernel / down + 1; y.kernel++)
    for (x.kernel = g->x.kernel / across; x.kernel <= g->x.kernel / across + 1; x.kernel++) {
      const struct geometry phase = phase_geometry(g, &y, &x);
      window_blocking(&plan->blocking, plan, &phase, false);
      plan->base.scratch_bytes = max_size(plan->base.scratch_bytes, plan->blocking.scratch_bytes);
    }
  struct packing packing = panel_packing(&plan->blocking);
  packing.form = FORM_PHASES;
  const size_t k = g->y.kernel * g->x.kernel * (g->in_channels / g->groups);
  return layer_packed(&plan->base, packing, g->groups * panel_floats(packing, g->out_channels / g->groups, k),
                      pack, &plan->weights);
}

const struct conv_algorithm conv_phases = {prepare, run};
