#include "runtime/ops/gemm/whole_layer.h"

#include "kernels/gemm/reorder.h"
#include "kernels/gemm/whole.h"

bool takes_whole_layer(at_plan *plan) {
  if (plan->choice.variant->algorithm != ALGORITHM_WHOLE) return false;
  /* Dispatch takes a size of 0 for one of 1. */
  const bool is_exact = plan->choice.source != NEAREST && plan->inputs[0].bytes && plan->outputs[0].bytes;
  if (is_exact && !plan->inputs[0].strides && !plan->outputs[0].strides) return true;
  plan->choice = choose_default(&plan->context, plan->op, plan->key, plan->layout.packing);
  if (!plan->choice.variant) plan->choice = choose_default(&plan->context, plan->op, plan->key, 0);
  return false;
}

static void compute_images(const at_plan *base, const struct run *run, struct range images, void *scratch) {
  const struct whole_layer_plan *plan = (const struct whole_layer_plan *)base;
  const struct epilogue *e = &plan->epilogue;
  const float *residual = residual_of(base, run);
  for (size_t i = images.begin; i < images.end; i++) {
    float *output = (float *)run->outputs[0] + i * plan->outputs;
    ((const struct whole_layer *)base->choice.variant->kernel)
        ->run(&(struct whole_layer_args){(const float *)run->inputs[0] + i * plan->inputs, plan->weights, e->bias,
                                         residual ? residual + i * plan->outputs : NULL, output, scratch, e->low, e->high});
    if (has_unfused_steps(e)) epilogue_finish(e, output, 1, plan->outputs, plan->outputs, NULL);
  }
}

static at_status run_images(const at_plan *base, const struct run *run) {
  if (base->threads > 1) return share_rows(base, run, run->rows, compute_images);
  return compute_images(base, run, run->rows, run->team.scratch), AT_OK;
}

static void pack(const struct isa *isa, const at_layer *layer, struct packing packing, void *packed) {
  const struct layer_options *o = &layer->options;
  isa->reorder->pack_filters(packed, packing.width, layer->weight, o->out_channels, o->in_channels, o->kernel[0] * o->kernel[1]);
}

at_status plan_whole_layer(at_plan *base, size_t images) {
  struct whole_layer_plan *plan = (struct whole_layer_plan *)base;
  const struct whole_layer *kernel = base->choice.variant->kernel;
  const struct layer_options *o = &base->layer->options;
  const uint32_t width = (uint32_t)round_up(o->out_channels, kernel->lanes);
  plan->epilogue = layer_epilogue(base);
  plan->inputs = base->inputs[0].bytes / sizeof(float) / images;
  plan->outputs = base->outputs[0].bytes / sizeof(float) / images;
  base->rows = images, base->bytes_read = equal_slices;
  base->threads = min_size(base->threads, images);
  base->scratch_bytes = kernel->padded_bytes;
  base->run = run_images;
  return layer_packed(base, (struct packing){FORM_PANELS, width, (uint32_t)kernel->lanes, 0}, width * layer_k(o), pack, &plan->weights);
}
