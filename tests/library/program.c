/* Uses the C API well and badly. It prints what fails, and "ok" at the end. */
#include <stdio.h>
#include <string.h>

#include "kernels.h"

#define EXPECT(condition) ((condition) || printf("line %d: %s\n", __LINE__, kernels_last_error()))
#define REFUSED(call, words) EXPECT((call) == KERNELS_INVALID_ARGUMENT && strstr(kernels_last_error(), words))
#define HOLDS(array, ...) EXPECT(!memcmp(array, (const float[]){__VA_ARGS__}, sizeof array))

static void matmul(void) {
  float a[] = {1, 2, 3, 4};
  kernels_matmul_desc desc = {sizeof desc, .a = {2, {2, 2}}, .b = {2, {2, 2}}};
  kernels_plan *plan;
  EXPECT(kernels_matmul_plan(&desc, &plan) == KERNELS_OK);
  EXPECT(!strcmp(kernels_plan_source(plan), "default") && *kernels_plan_variant(plan) == '{');
  EXPECT(!kernels_runs_without_copy(plan, (const void *[]){a, a}, a));
  EXPECT(kernels_run(plan, (const void *[]){a, a}, a) == KERNELS_OK);
  HOLDS(a, 7, 10, 15, 22);
  REFUSED(kernels_run(plan, (const void *[]){a, NULL}, a), "input 1");
  REFUSED(kernels_run(plan, (const void *[]){a, a}, NULL), "output");
  kernels_plan_free(plan);

  desc.size = offsetof(kernels_matmul_desc, transpose_a); /* as an older caller would have it */
  EXPECT(kernels_matmul_plan(&desc, &plan) == KERNELS_OK);
  kernels_plan_free(plan);
  desc.b.dims[0] = 3;
  REFUSED(kernels_matmul_plan(&desc, &plan), "b has shape (3, 2)");
  EXPECT(!plan);
  desc.b.dims[0] = -1;
  REFUSED(kernels_matmul_plan(&desc, &plan), "negative");
  desc.b.dims[0] = INT64_MAX;
  REFUSED(kernels_matmul_plan(&desc, &plan), "no memory");
  desc.b.rank = 65;
  REFUSED(kernels_matmul_plan(&desc, &plan), "65 dimensions");
  desc.size = 0;
  REFUSED(kernels_matmul_plan(&desc, &plan), "size");
  REFUSED(kernels_matmul_plan(NULL, &plan), "NULL");
  REFUSED(kernels_matmul_plan(&desc, NULL), "NULL");
  REFUSED(kernels_run(NULL, NULL, NULL), "NULL");
  kernels_plan_free(NULL);
}

static void convolution(void) {
  const float weight[] = {1, -2}, bias[] = {1}, x[] = {5, 1, 3};
  const kernels_layer_desc weights = {
      sizeof weights,       .kind = KERNELS_CONV2D,         .weight = {weight, {4, {1, 1, 1, 2}}},
      .bias = {bias, {1, {1}}}, .activation = {.name = "relu"}, .stride = {1, 1},
      .padding = {0, 0, 0, 1},  .dilation = {1, 1},             .groups = 1,
  };
  kernels_conv2d_desc desc = {sizeof desc, .input = {4, {1, 1, 3, 1}}};
  kernels_plan *plan;
  REFUSED(kernels_conv2d_plan(&desc, &plan), "layer is NULL");
  EXPECT(kernels_layer_create(&weights, &desc.layer) == KERNELS_OK);
  REFUSED(kernels_linear_plan(&desc, &plan), "expected linear");
  EXPECT(kernels_conv2d_plan(&desc, &plan) == KERNELS_OK);
  kernels_layer_free(desc.layer); /* the plan keeps it */
  float y[3];
  EXPECT(kernels_plan_output_shape(plan)->dims[2] == 3);
  EXPECT(kernels_run(plan, (const void *[]){x}, y) == KERNELS_OK);
  HOLDS(y, 4, 0, 4);
  kernels_plan_free(plan);
}

static void elementwise(void) {
  const float column[] = {10, 20}, row[] = {1, 2};
  kernels_elementwise_desc desc = {sizeof desc, "add", 2, (const kernels_shape[]){{2, {2, 1}}, {1, {2}}}};
  kernels_plan *plan;
  float y[4];
  EXPECT(kernels_elementwise_plan(&desc, &plan) == KERNELS_OK);
  EXPECT(kernels_run(plan, (const void *[]){column, row}, y) == KERNELS_OK);
  HOLDS(y, 11, 12, 21, 22);
  kernels_plan_free(plan);
  desc.function = "relu";
  REFUSED(kernels_elementwise_plan(&desc, &plan), "expected 1");
  desc.function = "ad";
  REFUSED(kernels_elementwise_plan(&desc, &plan), "no function");
}

int main(void) {
  EXPECT(kernels_check_cpu() == KERNELS_OK);
  matmul();
  convolution();
  elementwise();
  puts("ok");
}
