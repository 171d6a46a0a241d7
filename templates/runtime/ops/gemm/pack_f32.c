/* Packs a layer's weights for the gemm: [group][panel][tap][channel][output]. */
#include "runtime/ops/gemm/gemm_f32.h"

size_t panel_floats(struct packing packing, size_t columns, size_t k) {
  const size_t left_over = columns % packing.width;
  return (columns - left_over + round_up(left_over, packing.lanes)) * k;
}

static void pack_panels(const struct isa *isa, const at_layer *layer, struct packing packing, void *packed) {
  const struct layer_options *options = &layer->options;
  const size_t outputs = options->out_channels / options->groups, channels = options->in_channels / options->groups;
  const size_t taps = options->kernel[0] * options->kernel[1], k = channels * taps;
  float *panel = packed;
  for (int64_t group = 0; group < options->groups; group++)
    for (size_t first = 0; first < outputs; first += packing.width) {
      const size_t width = panel_width(packing, outputs - first), count = min_size(width, outputs - first);
      const float *filters = layer->weight + (group * outputs + first) * k;
      isa->reorder->pack_filters(panel, width, filters, count, channels, taps);
      panel += width * k;
    }
}

at_status layer_panels(at_plan *plan, struct blocking *blocking, const float **panels) {
  if (has_strips(&plan->layer->options)) {
    blocking->widening = blocking->isa->strips[plan->layer->options.precision - AT_PRECISION_FLOAT16_WEIGHTS];
    blocking->strips = layer_strips(plan->layer);
    return AT_OK;
  }
  const struct packing packing = panel_packing(blocking);
  const size_t floats = panel_floats(packing, blocking->columns, blocking->taps * blocking->depth);
  return layer_packed(plan, packing, plan->layer->options.groups * floats, pack_panels, panels);
}
