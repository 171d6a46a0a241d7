/* The declarations of the first release. */
enum { KERNELS_MAX_RANK = 64, KERNELS_MAX_INPUTS = 16 };
typedef enum {
  KERNELS_OK,
  KERNELS_INVALID_ARGUMENT,
  KERNELS_UNSUPPORTED_CPU,
  KERNELS_OUT_OF_MEMORY,
  KERNELS_SYSTEM_ERROR,
  KERNELS_BAD_FILE
} kernels_status;
typedef enum { KERNELS_NHWC, KERNELS_NCHW } kernels_layout;
typedef enum { KERNELS_FLOAT32, KERNELS_INT8, KERNELS_UINT8, KERNELS_INT32 } kernels_dtype;
typedef struct {
  kernels_dtype dtype;
  float scale;
  int32_t zero_point;
} kernels_quant;
typedef struct {
  size_t rank;
  int64_t dims[KERNELS_MAX_RANK];
} kernels_shape;
typedef struct {
  const void *data;
  kernels_shape shape;
} kernels_tensor;
typedef struct {
  const char *name;
  float parameters[2];
} kernels_activation;
const char *kernels_last_error(void);
kernels_status kernels_check_cpu(void);
kernels_status kernels_set_num_threads(int count);
int kernels_get_num_threads(void);
typedef struct kernels_layer kernels_layer;
typedef enum { KERNELS_LINEAR, KERNELS_CONV2D, KERNELS_BATCHNORM, KERNELS_CONV_TRANSPOSE2D } kernels_layer_kind;
typedef struct {
  size_t size;
  kernels_layer_kind kind;
  kernels_tensor weight;
  kernels_tensor bias;
  kernels_activation activation;
  int64_t stride[2], padding[4], dilation[2], groups;
  int64_t output_padding[2];
  kernels_layout layout;
  bool forbid_winograd;
  const kernels_layer *batchnorm;
  kernels_tensor mean, var;
  double eps;
  kernels_quant input_quant, output_quant, residual_quant;
  kernels_tensor weight_scale;
  kernels_dtype bias_dtype;
} kernels_layer_desc;
kernels_status kernels_layer_create(const kernels_layer_desc *desc, kernels_layer **layer);
kernels_status kernels_layer_save(const kernels_layer *layer, const char *path);
kernels_status kernels_layer_load(const char *path, kernels_layer **layer);
const char *kernels_layer_op(const kernels_layer *layer);
kernels_dtype kernels_layer_input_dtype(const kernels_layer *layer, size_t index);
kernels_status kernels_layer_describe(const kernels_layer *layer, kernels_layer_desc *desc);
void kernels_layer_free(kernels_layer *layer);
typedef struct kernels_plan kernels_plan;
typedef struct {
  size_t size;
  kernels_shape a, b;
  bool transpose_a, transpose_b;
  kernels_dtype a_dtype, b_dtype;
  int32_t a_zero_point, b_zero_point;
} kernels_matmul_desc;
kernels_status kernels_matmul_plan(const kernels_matmul_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  kernels_layer *layer;
  kernels_shape input;
  bool residual;
} kernels_linear_desc, kernels_conv2d_desc, kernels_conv_transpose2d_desc, kernels_batchnorm_desc;
kernels_status kernels_linear_plan(const kernels_linear_desc *desc, kernels_plan **plan);
kernels_status kernels_conv2d_plan(const kernels_conv2d_desc *desc, kernels_plan **plan);
kernels_status kernels_conv_transpose2d_plan(const kernels_conv_transpose2d_desc *desc, kernels_plan **plan);
kernels_status kernels_batchnorm_plan(const kernels_batchnorm_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  kernels_shape input;
  int64_t kernel[2], stride[2], padding[4];
  kernels_layout layout;
  bool ceil_mode;
  bool exclude_padding;
  kernels_quant input_quant, output_quant;
} kernels_max_pool2d_desc, kernels_avg_pool2d_desc;
kernels_status kernels_max_pool2d_plan(const kernels_max_pool2d_desc *desc, kernels_plan **plan);
kernels_status kernels_avg_pool2d_plan(const kernels_avg_pool2d_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  kernels_shape input;
  size_t axis_count;
  int64_t axes[KERNELS_MAX_RANK];
  bool keepdims;
  kernels_quant input_quant, output_quant;
} kernels_mean_desc, kernels_softmax_desc;
kernels_status kernels_mean_plan(const kernels_mean_desc *desc, kernels_plan **plan);
kernels_status kernels_softmax_plan(const kernels_softmax_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  const char *function;
  size_t input_count;
  const kernels_shape *inputs;
  const kernels_quant *input_quants;
  kernels_quant output_quant;
  const uint8_t *table;
} kernels_elementwise_desc;
kernels_status kernels_elementwise_plan(const kernels_elementwise_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  kernels_shape input;
  kernels_quant quant;
} kernels_quantize_desc, kernels_dequantize_desc;
kernels_status kernels_quantize_plan(const kernels_quantize_desc *desc, kernels_plan **plan);
kernels_status kernels_dequantize_plan(const kernels_dequantize_desc *desc, kernels_plan **plan);
typedef struct {
  size_t size;
  const char *function;
  size_t input_count;
  const kernels_shape *inputs;
  const char *fields;
} kernels_custom_desc;
kernels_status kernels_custom_plan(const kernels_custom_desc *desc, kernels_plan **plan);
kernels_status kernels_run(const kernels_plan *plan, const void *const *inputs, void *output);
bool kernels_runs_without_copy(const kernels_plan *plan, const void *const *inputs, const void *output);
const kernels_shape *kernels_plan_output_shape(const kernels_plan *plan);
kernels_dtype kernels_plan_output_dtype(const kernels_plan *plan);
const char *kernels_plan_source(const kernels_plan *plan);
const char *kernels_plan_variant(const kernels_plan *plan);
void kernels_plan_free(kernels_plan *plan);
typedef struct kernels_model kernels_model;
typedef struct {
  const char *name;
  kernels_dtype dtype;
  kernels_shape shape;
} kernels_port;
typedef struct {
  const char *name;
  const char *op, *precision;
} kernels_step_info;
typedef struct {
  size_t input_count, output_count, step_count;
  const kernels_port *inputs, *outputs;
  const kernels_step_info *steps;
} kernels_model_info;
const kernels_model_info *kernels_model_describe(void);
kernels_status kernels_model_create(const char *folder, kernels_model **model);
kernels_status kernels_model_run(kernels_model *model, const void *const *inputs, void *const *outputs);
kernels_status kernels_model_profile(kernels_model *model, const void *const *inputs, void *const *outputs, double *seconds);
kernels_status kernels_model_pack(const char *folder, const int *thread_counts, size_t count);
void kernels_model_free(kernels_model *model);
kernels_status kernels_add(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_subtract(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_multiply(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_divide(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_minimum(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_maximum(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_abs(const float *in_x, float *out, size_t count);
kernels_status kernels_negative(const float *in_x, float *out, size_t count);
kernels_status kernels_square(const float *in_x, float *out, size_t count);
kernels_status kernels_reciprocal(const float *in_x, float *out, size_t count);
kernels_status kernels_relu(const float *in_x, float *out, size_t count);
kernels_status kernels_relu6(const float *in_x, float *out, size_t count);
kernels_status kernels_leaky_relu(const float *in_x, const float *in_slope, float *out, size_t count);
kernels_status kernels_clip(const float *in_x, const float *in_low, const float *in_high, float *out, size_t count);
kernels_status kernels_sqrt(const float *in_x, float *out, size_t count);
kernels_status kernels_floor(const float *in_x, float *out, size_t count);
kernels_status kernels_ceil(const float *in_x, float *out, size_t count);
kernels_status kernels_round(const float *in_x, float *out, size_t count);
kernels_status kernels_trunc(const float *in_x, float *out, size_t count);
kernels_status kernels_exp(const float *in_x, float *out, size_t count);
kernels_status kernels_expm1(const float *in_x, float *out, size_t count);
kernels_status kernels_rsqrt(const float *in_x, float *out, size_t count);
kernels_status kernels_log(const float *in_x, float *out, size_t count);
kernels_status kernels_log2(const float *in_x, float *out, size_t count);
kernels_status kernels_log10(const float *in_x, float *out, size_t count);
kernels_status kernels_log1p(const float *in_x, float *out, size_t count);
kernels_status kernels_sin(const float *in_x, float *out, size_t count);
kernels_status kernels_cos(const float *in_x, float *out, size_t count);
kernels_status kernels_tan(const float *in_x, float *out, size_t count);
kernels_status kernels_asin(const float *in_x, float *out, size_t count);
kernels_status kernels_acos(const float *in_x, float *out, size_t count);
kernels_status kernels_atan(const float *in_x, float *out, size_t count);
kernels_status kernels_sinh(const float *in_x, float *out, size_t count);
kernels_status kernels_cosh(const float *in_x, float *out, size_t count);
kernels_status kernels_tanh(const float *in_x, float *out, size_t count);
kernels_status kernels_erf(const float *in_x, float *out, size_t count);
kernels_status kernels_sigmoid(const float *in_x, float *out, size_t count);
kernels_status kernels_silu(const float *in_x, float *out, size_t count);
kernels_status kernels_softplus(const float *in_x, float *out, size_t count);
kernels_status kernels_gelu(const float *in_x, float *out, size_t count);
kernels_status kernels_gelu_tanh(const float *in_x, float *out, size_t count);
kernels_status kernels_hardsigmoid(const float *in_x, float *out, size_t count);
kernels_status kernels_hardswish(const float *in_x, float *out, size_t count);
kernels_status kernels_pow(const float *in_a, const float *in_b, float *out, size_t count);
kernels_status kernels_atan2(const float *in_a, const float *in_b, float *out, size_t count);
