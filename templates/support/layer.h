/* A layer: its own copy of the weights, and each packed form that a plan has asked for. */
#pragma once

#include <stdatomic.h>

#include "support/activation.h"
#include "support/plan.h"

/* Names a packed layout. Two with equal fields have equal bytes, in any library. */
struct packing {
  uint32_t form;
  uint32_t width; /* outputs side by side */
  uint32_t lanes; /* the last, narrower group of outputs is padded to a multiple of this */
};

enum { FORM_PANELS = 1 };

struct packed {
  struct packing packing;
  size_t bytes;
  void *data;
  struct packed *next;
};

/* A linear layer is described as a 1x1 convolution; batch norm as one with two inputs, mean and scale. */
struct layer_options {
  int64_t kind, layout, forbid_winograd;
  int64_t out_channels, in_channels, groups; /* the channels of all groups together */
  int64_t kernel[2], stride[2], dilation[2], padding[4];
};

/* Kernels load whole vectors of the bias, so zeros follow it. */
enum { BIAS_PADDING = 16 };

struct at_layer {
  atomic_size_t references;
  struct layer_options options;
  struct activation activation;
  float *weight, *bias;
  struct packed *packed;
};

static inline size_t layer_weight_floats(const struct layer_options *o) {
  return o->out_channels * (o->in_channels / o->groups) * o->kernel[0] * o->kernel[1];
}

static inline float *batchnorm_mean(const at_layer *layer) { return layer->weight; }
static inline float *batchnorm_scale(const at_layer *layer) { return layer->weight + layer->options.out_channels; }

typedef void pack_function(const at_layer *layer, struct packing packing, void *packed);

/* Finds the weights in that packing, and makes them if this is the first time. */
at_status layer_packed(at_layer *layer, struct packing packing, size_t bytes, pack_function *pack,
                       const void **packed);

/* Checks the descriptor's layer and input, and makes the plan keep the layer alive. */
at_status plan_use_layer(at_plan *plan, const at_linear_desc *desc, at_layer_kind kind);

/* Sets the output, and the inputs: x, and the residual if there is one. */
at_status plan_set_layer_operands(at_plan *plan, const at_linear_desc *desc, const at_shape *output);

static inline const float *residual_of(const at_plan *plan, const struct run *run) {
  return plan->input_count > 1 ? run->inputs[1] : NULL;
}
