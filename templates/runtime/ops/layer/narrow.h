/* Layers whose input and output are float32, but whose weights are narrower. Their terms go tap by tap. */
#pragma once

#include "runtime/ops/gemm/scales.h"
#include "runtime/ops/layer/layer.h"

static inline bool has_integer_sums(const struct layer_options *o) { return precisions[o->precision].input_scales; }

/* Without its data. */
struct strips strips_for(const struct layer_options *o);

static inline struct strips layer_strips(const at_layer *layer) {
  struct strips strips = strips_for(&layer->options);
  strips.data = layer->weight_bytes;
  return strips;
}

struct limits input_limits(const struct layer_options *o);

/* Takes the descriptor's precision, or float32 if this kind of layer has no kernel in that. */
at_status read_precision(struct layer_options *options, const at_layer_desc *desc);

/* Replaces the layer's own float32 weights. */
at_status narrow_weights(at_layer *layer);
