/* A convolution and a pool from C, or from C++: the file is both. After `make tune`:
 *
 *   cc examples/caller.c -Igenerated/kernels/include generated/kernels/lib/libkernels.a -pthread -lm -o caller
 *   ./caller
 *
 * docs/c-api.md has the commands for the shared library and for C++.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

enum { SIDE = 4 };

static void check(kernels_status status) {
  if (status == KERNELS_OK) return;
  fprintf(stderr, "%s\n", kernels_last_error());
  exit(EXIT_FAILURE);
}

/* A field that stays zero is left out. */
#define START(desc) (memset(&(desc), 0, sizeof(desc)), (desc).size = sizeof(desc))

/* Sums the 3x3 neighbourhood of each pixel. */
static kernels_plan *plan_box_filter(const kernels_shape *image) {
  const float weight[] = {1, 1, 1, 1, 1, 1, 1, 1, 1};
  const kernels_tensor filter = {weight, {4, {1, 1, 3, 3}}};
  kernels_layer_desc layer;
  START(layer);
  layer.kind = KERNELS_CONV2D;
  layer.weight = filter;
  layer.groups = 1;
  for (int axis = 0; axis < 2; axis++) layer.stride[axis] = layer.dilation[axis] = 1;
  for (int edge = 0; edge < 4; edge++) layer.padding[edge] = 1;

  kernels_conv2d_desc conv;
  START(conv);
  conv.input = *image;
  kernels_plan *plan;
  check(kernels_layer_create(&layer, &conv.layer)); /* copies the weights */
  check(kernels_conv2d_plan(&conv, &plan));         /* chooses a kernel, and packs them for it */
  kernels_layer_free(conv.layer);                   /* the plan keeps it */
  return plan;
}

static kernels_plan *plan_halving(const kernels_shape *image) {
  kernels_max_pool2d_desc pool;
  START(pool);
  pool.input = *image;
  for (int axis = 0; axis < 2; axis++) pool.kernel[axis] = pool.stride[axis] = 2;
  kernels_plan *plan;
  check(kernels_max_pool2d_plan(&pool, &plan));
  return plan;
}

int main(void) {
  const kernels_shape nhwc = {4, {1, SIDE, SIDE, 1}};
  kernels_plan *filter = plan_box_filter(&nhwc);
  kernels_plan *halving = plan_halving(kernels_plan_output_shape(filter));

  float image[SIDE * SIDE], sums[SIDE * SIDE], largest[SIDE / 2 * SIDE / 2];
  for (int i = 0; i < SIDE * SIDE; i++) image[i] = (float)i;
  const void *filter_inputs[] = {image}, *halving_inputs[] = {sums};
  check(kernels_run(filter, filter_inputs, sums));
  check(kernels_run(halving, halving_inputs, largest));
  printf("%g %g %g %g\n", largest[0], largest[1], largest[2], largest[3]); /* 45 54 81 90 */

  kernels_plan_free(halving);
  kernels_plan_free(filter);
  return 0;
}
