#include "support/layer.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *const kind_names[] = {[AT_LINEAR] = "linear", [AT_CONV2D] = "conv2d"};

static at_status check_range(const char *name, const int64_t *values, size_t count, int64_t least) {
  for (size_t i = 0; i < count; i++)
    if (values[i] < least || values[i] > INT32_MAX)
      return invalid("%s is %" PRId64 ", expected %" PRId64 " to %d", name, values[i], least, INT32_MAX);
  return AT_OK;
}

static at_status read_linear(struct layer_options *options, const at_shape *weight) {
  if (weight->rank != 2)
    return invalid("weight has shape %s, expected (out_features, in_features)", SHAPE_TEXT(weight));
  *options = (struct layer_options){
      .kind = AT_LINEAR, .out_channels = weight->dims[0], .in_channels = weight->dims[1], .groups = 1,
      .kernel = {1, 1},  .stride = {1, 1},                .dilation = {1, 1},
  };
  return AT_OK;
}

static at_status read_convolution(struct layer_options *options, const at_layer_desc *desc) {
  const at_shape *weight = &desc->weight.shape;
  if (weight->rank != 4)
    return invalid("weight has shape %s, expected (out_channels, in_channels / groups, height, width)",
                   SHAPE_TEXT(weight));
  TRY(check_range("the kernel's size", weight->dims + 2, 2, 1));
  TRY(check_range("stride", desc->stride, 2, 1));
  TRY(check_range("dilation", desc->dilation, 2, 1));
  TRY(check_range("padding", desc->padding, 4, 0));
  TRY(check_range("groups", &desc->groups, 1, 1));
  if (desc->layout != AT_NHWC && desc->layout != AT_NCHW)
    return invalid("layout is %d, expected NHWC or NCHW", (int)desc->layout);
  if (weight->dims[0] % desc->groups)
    return invalid("groups = %" PRId64 " does not divide the %" PRId64 " output channels of weight", desc->groups,
                   weight->dims[0]);
  *options = (struct layer_options){
      .kind = desc->kind,
      .layout = desc->layout,
      .forbid_winograd = desc->forbid_winograd,
      .out_channels = weight->dims[0],
      .in_channels = weight->dims[1] * desc->groups,
      .groups = desc->groups,
      .kernel = {weight->dims[2], weight->dims[3]},
  };
  memcpy(options->stride, desc->stride, sizeof desc->stride);
  memcpy(options->dilation, desc->dilation, sizeof desc->dilation);
  memcpy(options->padding, desc->padding, sizeof desc->padding);
  return AT_OK;
}

static at_status fill_layer(at_layer *layer, const at_layer_desc *desc) {
  if ((size_t)desc->kind >= sizeof kind_names / sizeof *kind_names)
    return invalid("the layer's kind is %d, which this library does not know", (int)desc->kind);
  TRY(shape_check(&desc->weight.shape, "weight"));
  TRY(desc->kind == AT_LINEAR ? read_linear(&layer->options, &desc->weight.shape)
                              : read_convolution(&layer->options, desc));
  TRY(activation_resolve(&layer->activation, &desc->activation));

  const size_t outputs = layer->options.out_channels;
  const size_t weight_bytes = shape_elements(&desc->weight.shape) * sizeof(float);
  const at_shape *bias = &desc->bias.shape;
  if (weight_bytes && !desc->weight.data) return invalid("weight is NULL");
  if (desc->bias.data) TRY(shape_check(bias, "bias"));
  if (desc->bias.data && (bias->rank != 1 || (size_t)bias->dims[0] != outputs))
    return invalid("bias has shape %s, expected (%zu,)", SHAPE_TEXT(bias), outputs);

  layer->weight = allocate(weight_bytes);
  layer->bias = calloc(outputs + BIAS_PADDING, sizeof(float));
  if (!layer->weight || !layer->bias) return out_of_memory(weight_bytes);
  if (weight_bytes) memcpy(layer->weight, desc->weight.data, weight_bytes);
  if (desc->bias.data) memcpy(layer->bias, desc->bias.data, outputs * sizeof(float));
  return AT_OK;
}

at_status at_layer_create(const at_layer_desc *theirs, at_layer **result) {
  if (!result) return invalid("the place for the layer is NULL");
  *result = NULL;
  at_layer_desc desc;
  TRY(read_descriptor(&desc, sizeof desc, theirs));
  at_layer *layer = calloc(1, sizeof *layer);
  if (!layer) return out_of_memory(sizeof *layer);
  layer->references = 1;
  const at_status status = fill_layer(layer, &desc);
  if (status == AT_OK)
    *result = layer;
  else
    at_layer_free(layer);
  return status;
}

void at_layer_free(at_layer *layer) {
  if (!layer || --layer->references) return;
  for (struct packed *packed = layer->packed, *next; packed; packed = next) {
    next = packed->next;
    free(packed->data);
    free(packed);
  }
  free(layer->weight);
  free(layer->bias);
  free(layer);
}

/* One lock for all layers, because a fork handler can then wait for it. */
static pthread_mutex_t packing_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_packing(void) { pthread_mutex_lock(&packing_lock); }
static void unlock_packing(void) { pthread_mutex_unlock(&packing_lock); }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_packing, unlock_packing, unlock_packing);
}

static const struct packed *find_or_pack(at_layer *layer, struct packing packing, size_t bytes,
                                         pack_function *pack) {
  for (const struct packed *packed = layer->packed; packed; packed = packed->next)
    if (packed->bytes == bytes && !memcmp(&packed->packing, &packing, sizeof packing)) return packed;
  struct packed *packed = malloc(sizeof *packed);
  void *data = packed ? allocate(bytes) : NULL;
  if (!data) {
    free(packed);
    return NULL;
  }
  pack(layer, packing, data);
  *packed = (struct packed){packing, bytes, data, layer->packed};
  return layer->packed = packed;
}

at_status layer_packed(at_layer *layer, struct packing packing, size_t bytes, pack_function *pack,
                       const void **data) {
  lock_packing();
  const struct packed *packed = find_or_pack(layer, packing, bytes, pack);
  unlock_packing();
  if (!packed) return out_of_memory(bytes);
  *data = packed->data;
  return AT_OK;
}

at_status plan_use_layer(at_plan *plan, const at_linear_desc *desc, at_layer_kind kind) {
  if (!desc->layer) return invalid("the layer is NULL");
  if (desc->layer->options.kind != kind)
    return invalid("the layer is %s, expected %s", kind_names[desc->layer->options.kind], kind_names[kind]);
  plan->layer = desc->layer;
  plan->layer->references++;
  return shape_check(&desc->input, "x");
}

at_status plan_set_layer_operands(at_plan *plan, const at_linear_desc *desc, const at_shape *output) {
  TRY(plan_set_output(plan, output));
  plan_add_input(plan, &desc->input, false);
  if (desc->residual) plan_add_input(plan, output, true);
  return AT_OK;
}
