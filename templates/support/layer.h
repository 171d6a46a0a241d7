/* A layer: its own copy of the weights, and each packed form that a plan has asked for. */
#pragma once

#include <stdatomic.h>

#include "support/activation.h"
#include "support/plan.h"

/* Names a packed layout. Two with equal fields have equal bytes, in any library: saved
 * layers rely on that, so a changed layout takes a new form. */
struct packing {
  uint32_t form;
  uint32_t width; /* outputs side by side */
  uint32_t lanes; /* the last, narrower group of outputs is padded to a multiple of this */
};

enum { FORM_PANELS = 1, FORM_DEPTHWISE, FORM_WINOGRAD2, FORM_WINOGRAD4, FORM_PHASES };

struct packed {
  struct packing packing;
  size_t bytes;
  void *data;
  bool mapped; /* from a file, and not ours to free */
  struct packed *next;
};

/* A linear layer is described as a 1x1 convolution; batch norm as one with two inputs, mean and scale. */
struct layer_options {
  int64_t kind, layout, forbid_winograd;
  int64_t out_channels, in_channels, groups; /* the channels of all groups together */
  int64_t kernel[2], stride[2], dilation[2], padding[4], output_padding[2];
};

/* Kernels load whole vectors of the bias, so zeros follow it. */
enum { BIAS_PADDING = 16 };

struct at_layer {
  atomic_size_t references;
  struct layer_options options;
  struct activation activation;
  float *weight, *bias;
  struct packed *_Atomic packed;
  void *mapping; /* if not NULL, it holds the weight and the bias */
  size_t mapped_bytes;
};

/* Makes an empty layer for `fill` to fill, and cleans up after a failure. */
at_status layer_new(at_status (*fill)(at_layer *layer, const void *source), const void *source, at_layer **result);

const char *layer_kind_name(int64_t kind);
at_status layer_options_check(const struct layer_options *options);
at_status check_range(const char *name, const int64_t *values, size_t count, int64_t least);
at_status check_layout(int64_t layout);

static inline size_t layer_weight_floats(const struct layer_options *o) {
  return o->out_channels * (o->in_channels / o->groups) * o->kernel[0] * o->kernel[1];
}

static inline float *batchnorm_mean(const at_layer *layer) { return layer->weight; }
static inline float *batchnorm_scale(const at_layer *layer) { return layer->weight + layer->options.out_channels; }

typedef void pack_function(const at_layer *layer, struct packing packing, void *packed);

/* Finds the weights in that packing, and makes them if this is the first time. */
at_status layer_packed(at_layer *layer, struct packing packing, size_t floats, pack_function *pack,
                       const float **packed);

/* Checks the descriptor's layer and input, and makes the plan keep the layer alive. */
at_status plan_use_layer(at_plan *plan, const at_linear_desc *desc, at_layer_kind kind);

/* Sets the output, and the inputs: x, and the residual if there is one. */
at_status plan_set_layer_operands(at_plan *plan, const at_linear_desc *desc, const at_shape *output);

static inline const float *residual_of(const at_plan *plan, const struct run *run) {
  return plan->input_count > 1 ? run->inputs[1] : NULL;
}
