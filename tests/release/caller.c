/* Uses every descriptor of the first release, and prints the results.
 *
 * Each descriptor is filled field by field, in memory whose bytes are all 0xFF. So its padding, its unused
 * dimensions and the bytes after its end are not zero, and a library that reads a new field there fails.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"
#include "net.h"

enum { SPARE = 1024, MOST = 1024 };

static float floats[MOST];
static int8_t bytes[MOST];

static const kernels_quant FLOAT = {KERNELS_FLOAT32, 0, 0}, BYTE = {KERNELS_INT8, 0.5f, 1};
static const kernels_shape IMAGE = {4, {1, 4, 4, 2}}, ROWS = {2, {3, 2}};

#define CHECK(call) ((call) ? (fprintf(stderr, "%s: %s%s\n", #call, kernels_last_error(), net_last_error()), exit(1)) : (void)0)

static void *garbage(size_t size) { return memset(malloc(size + SPARE), 0xFF, size + SPARE); }

#define NEW(type, name) type *name = garbage(sizeof(type)); name->size = sizeof(type)

static void set_shape(kernels_shape *to, kernels_shape from) {
  to->rank = from.rank;
  memcpy(to->dims, from.dims, from.rank * sizeof *from.dims);
}

static void set_tensor(kernels_tensor *to, const void *data, kernels_shape shape) {
  to->data = data;
  set_shape(&to->shape, shape);
}

static void fill(int64_t *to, size_t count, int64_t value) {
  while (count--) to[count] = value;
}

static void print_array(const char *name, int dtype, size_t rank, const int64_t *dims, const void *data) {
  size_t count = 1;
  printf("%s type %d shape", name, dtype);
  for (size_t i = 0; i < rank; i++) count *= dims[i], printf(" %d", (int)dims[i]);
  printf(" values");
  for (size_t i = 0; data && i < count; i++) {
    if (dtype == KERNELS_FLOAT32) printf(" %.7g", ((const float *)data)[i]);
    else if (dtype == KERNELS_INT32) printf(" %d", ((const int32_t *)data)[i]);
    else printf(" %d", ((const int8_t *)data)[i]);
  }
  puts("");
}

static void run(const char *name, kernels_plan *plan, const void *first, const void *second) {
  static float out[MOST];
  CHECK(kernels_run(plan, (const void *[]){first, second}, out));
  const kernels_shape *shape = kernels_plan_output_shape(plan);
  print_array(name, kernels_plan_output_dtype(plan), shape->rank, shape->dims, out);
  kernels_plan_free(plan);
}

#define RUN(op, desc, first, second) do { \
    kernels_plan *plan; \
    CHECK(kernels_##op##_plan(desc, &plan)); \
    run(#op, plan, first, second); \
  } while (0)

static void matmul(kernels_dtype dtype, const void *data) {
  NEW(kernels_matmul_desc, desc);
  set_shape(&desc->a, ROWS);
  set_shape(&desc->b, (kernels_shape){2, {2, 5}});
  desc->transpose_a = false;
  desc->transpose_b = true;
  desc->a_dtype = desc->b_dtype = dtype;
  desc->a_zero_point = dtype == KERNELS_INT8;
  desc->b_zero_point = 0;
  RUN(matmul, desc, data, data);
}

static kernels_layer *layer(kernels_layer_kind kind, kernels_shape weight, kernels_quant quant) {
  static const float variances[] = {3, 15}, scale = 0.25f;
  const bool is_norm = kind == KERNELS_BATCHNORM, is_quantized = quant.dtype != KERNELS_FLOAT32;
  const kernels_shape channels = {1, {2}}, none = {0};
  NEW(kernels_layer_desc, desc);
  desc->kind = kind;
  set_tensor(&desc->weight, is_quantized ? (const void *)bytes : floats, weight);
  set_tensor(&desc->bias, floats + 5, channels);
  desc->activation = (kernels_activation){"leaky_relu", {0.5f, 0}};
  fill(desc->stride, 2, 1);
  fill(desc->padding, 4, 0);
  fill(desc->dilation, 2, 1);
  fill(desc->output_padding, 2, 0);
  desc->groups = 1;
  desc->layout = KERNELS_NHWC;
  desc->forbid_winograd = false;
  desc->batchnorm = NULL;
  set_tensor(&desc->mean, is_norm ? floats : NULL, is_norm ? channels : none);
  set_tensor(&desc->var, is_norm ? variances : NULL, is_norm ? channels : none);
  desc->eps = is_norm;
  desc->input_quant = desc->residual_quant = quant;
  desc->output_quant = FLOAT;
  set_tensor(&desc->weight_scale, is_quantized ? &scale : NULL, none);
  desc->bias_dtype = KERNELS_FLOAT32;
  kernels_layer *made, *loaded;
  CHECK(kernels_layer_create(desc, &made));
  CHECK(kernels_layer_save(made, "saved.layer"));
  CHECK(kernels_layer_load("saved.layer", &loaded));

  NEW(kernels_layer_desc, told);
  CHECK(kernels_layer_describe(loaded, told));
  for (size_t i = 0; i < SPARE; i++) CHECK(((const uint8_t *)(told + 1))[i] != 0xFF);
  printf("%s size %zu kind %d groups %d activation %s input %d\n", kernels_layer_op(loaded), told->size, told->kind,
         (int)told->groups, told->activation.name, kernels_layer_input_dtype(loaded, 0));
  print_array("weight", told->input_quant.dtype, told->weight.shape.rank, told->weight.shape.dims, NULL);
  kernels_layer_free(loaded);
  return made;
}

#define RUN_LAYER(op, made, shape, has_residual, data) do { \
    NEW(kernels_##op##_desc, desc); \
    desc->layer = made; \
    set_shape(&desc->input, shape); \
    desc->residual = has_residual; \
    RUN(op, desc, data, data); \
    kernels_layer_free(desc->layer); \
  } while (0)

static void layers(kernels_quant quant, const void *data) {
  const kernels_shape filters = {4, {2, 2, 3, 3}};
  RUN_LAYER(linear, layer(KERNELS_LINEAR, (kernels_shape){2, {2, 2}}, quant), ROWS, true, data);
  RUN_LAYER(conv2d, layer(KERNELS_CONV2D, filters, quant), IMAGE, false, data);
  if (quant.dtype != KERNELS_FLOAT32) return;
  RUN_LAYER(conv_transpose2d, layer(KERNELS_CONV_TRANSPOSE2D, filters, quant), IMAGE, false, data);
  RUN_LAYER(batchnorm, layer(KERNELS_BATCHNORM, (kernels_shape){1, {2}}, quant), IMAGE, false, data);
}

static void pools(kernels_quant quant, const void *data) {
  NEW(kernels_max_pool2d_desc, desc);
  set_shape(&desc->input, IMAGE);
  fill(desc->kernel, 2, 3);
  fill(desc->stride, 2, 2);
  fill(desc->padding, 4, 1);
  desc->layout = KERNELS_NHWC;
  desc->ceil_mode = desc->exclude_padding = false;
  desc->input_quant = desc->output_quant = quant;
  RUN(max_pool2d, desc, data, NULL);
  RUN(avg_pool2d, desc, data, NULL);
}

static void reductions(kernels_quant quant, const void *data) {
  NEW(kernels_mean_desc, desc);
  set_shape(&desc->input, ROWS);
  desc->axis_count = 1;
  desc->axes[0] = 0;
  desc->keepdims = true;
  desc->input_quant = desc->output_quant = quant;
  RUN(mean, desc, data, NULL);
  if (quant.dtype == KERNELS_FLOAT32) RUN(softmax, desc, data, NULL);
}

static kernels_shape *two_shapes(kernels_shape first, kernels_shape second) {
  kernels_shape *shapes = garbage(2 * sizeof *shapes);
  set_shape(&shapes[0], first);
  set_shape(&shapes[1], second);
  return shapes;
}

static void elementwise(const char *function, size_t count, kernels_quant quant, const void *data, const void *table) {
  const kernels_quant quants[] = {quant, quant};
  NEW(kernels_elementwise_desc, desc);
  desc->function = function;
  desc->input_count = count;
  desc->inputs = two_shapes(ROWS, (kernels_shape){1, {2}});
  desc->input_quants = quant.dtype == KERNELS_FLOAT32 ? NULL : quants;
  desc->output_quant = quant;
  desc->table = table;
  RUN(elementwise, desc, data, data);
}

static void conversions(void) {
  NEW(kernels_quantize_desc, desc);
  set_shape(&desc->input, ROWS);
  desc->quant = BYTE;
  RUN(quantize, desc, floats, NULL);
  RUN(dequantize, desc, bytes, NULL);
}

static void own_op(void) {
  NEW(kernels_custom_desc, general);
  general->function = "rmsnorm";
  general->input_count = 2;
  general->inputs = two_shapes((kernels_shape){2, {3, 40}}, (kernels_shape){1, {40}});
  general->fields = "rows=3";
  RUN(custom, general, floats, floats);

  NEW(kernels_rmsnorm_desc, typed);
  memcpy(typed->inputs, general->inputs, sizeof typed->inputs);
  typed->fields = NULL;
  RUN(rmsnorm, typed, floats, floats);
}

static void typed_forms(void) {
  float out[4];
  CHECK(kernels_gate(floats, floats + 1, out, 4));
  CHECK(kernels_clip(out, floats, floats + 2, out, 4));
  print_array("typed", KERNELS_FLOAT32, 1, (int64_t[]){4}, out);
}

/* Ports and steps lie in arrays, so the second of each is found only if their size is unchanged. */
static void model(const char *folder) {
  static float results[2][MOST];
  const net_model_info *info = net_model_describe();
  net_model *net;
  CHECK(info->input_count != 2 || info->output_count != 2 || info->step_count < 2);
  CHECK(net_model_create(folder, &net));
  CHECK(net_model_run(net, (const void *[]){floats, bytes}, (void *[]){results[0], results[1]}));
  for (size_t i = 0; i < 2; i++) {
    const net_port *in = &info->inputs[i], *out = &info->outputs[i];
    print_array(in->name, in->dtype, in->shape.rank, in->shape.dims, NULL);
    print_array(out->name, out->dtype, out->shape.rank, out->shape.dims, results[i]);
  }
  /* A later release may fuse other steps, so only what they have in common is checked. */
  for (size_t i = 0; i < info->step_count; i++) {
    const net_step_info *step = &info->steps[i];
    CHECK(!step->name || !*step->op || !(strstr(step->precision, "float") || strstr(step->precision, "int")));
  }
  net_model_free(net);
}

int main(int count, char **arguments) {
  CHECK(count != 2);
  for (int i = 0; i < MOST; i++) floats[i] = bytes[i] = i * 5 % 11 - 4;
  CHECK(kernels_check_cpu());
  CHECK(kernels_set_num_threads(1));
  for (int is_quantized = 0; is_quantized < 2; is_quantized++) {
    const kernels_quant quant = is_quantized ? BYTE : FLOAT;
    const void *data = is_quantized ? (const void *)bytes : floats;
    matmul(quant.dtype, data);
    layers(quant, data);
    pools(quant, data);
    reductions(quant, data);
    elementwise("add", 2, quant, data, NULL);
  }
  elementwise("gate", 2, FLOAT, floats, NULL);
  elementwise("relu", 1, BYTE, bytes, bytes + 3);
  conversions();
  own_op();
  typed_forms();
  model(arguments[1]);
  puts("done");
  return 0;
}
