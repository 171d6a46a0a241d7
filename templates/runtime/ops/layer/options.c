/* What a layer's options must satisfy, whether they come from a descriptor or from a file. */
#include <inttypes.h>

#include "runtime/ops/layer/layer.h"

at_status check_range(const char *name, const int64_t *values, size_t count, int64_t least) {
  for (size_t i = 0; i < count; i++)
    if (values[i] < least || values[i] > INT32_MAX)
      return invalid("%s is %" PRId64 ", expected %" PRId64 " to %d", name, values[i], least, INT32_MAX);
  return AT_OK;
}

at_status check_layout(int64_t layout) {
  return layout == AT_NHWC || layout == AT_NCHW ? AT_OK
                                                : invalid("layout is %" PRId64 ", expected NHWC or NCHW", layout);
}

static at_status check_quants(const struct layer_options *o) {
  TRY(quant_check(&o->input, "input"));
  TRY(quant_check(&o->output, "output"));
  TRY(quant_check(&o->residual, "residual"));
  if (!is_quantized(o))
    return o->output.dtype || o->residual.dtype ? invalid("a layer with a float32 input takes no quants") : AT_OK;
  if (o->kind != AT_LINEAR && o->kind != AT_CONV2D)
    return invalid("%s has no quantized form", layer_kind_name(o->kind));
  return check_sum_length(layer_k(o), quant_reach(&o->input) * 128);
}

at_status layer_options_check(const struct layer_options *o) {
  if (!layer_kind_name(o->kind)) return invalid("the layer's kind is %" PRId64 ", which is unknown", o->kind);
  TRY(check_layout(o->layout));
  TRY(check_range("the kernel's size", o->kernel, 2, 1));
  TRY(check_range("stride", o->stride, 2, 1));
  TRY(check_range("dilation", o->dilation, 2, 1));
  TRY(check_range("padding", o->padding, 4, 0));
  TRY(check_range("output_padding", o->output_padding, 2, 0));
  TRY(check_range("groups", &o->groups, 1, 1));
  const at_shape weight = {4, {o->out_channels, o->in_channels, o->kernel[0], o->kernel[1]}};
  TRY(shape_check(&weight, "weight"));
  for (size_t side = 0; side < 2; side++)
    if (weight.dims[side] % o->groups)
      return invalid("groups = %" PRId64 " does not divide the %" PRId64 " %s channels of weight", o->groups,
                     weight.dims[side], side ? "input" : "output");
  for (size_t axis = 0; axis < 2; axis++)
    if (o->output_padding[axis] >= o->stride[axis] && o->output_padding[axis] >= o->dilation[axis])
      return invalid("output_padding is %" PRId64 ", expected less than the stride or the dilation",
                     o->output_padding[axis]);
  return check_quants(o);
}
