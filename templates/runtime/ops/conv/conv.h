/* What the algorithms for convolutions share. */
#pragma once

#include "runtime/ops/conv/window.h"
#include "runtime/ops/gemm/gemm_f32.h"
#include "runtime/ops/gemm/gemm_i8.h"

struct conv_plan {
  union {
    struct window_plan window;
    struct { /* its first members, by shorter names */
      at_plan base;
      struct geometry geometry;
    };
  };
  const struct conv_algorithm *algorithm;
  struct epilogue epilogue;
  const float *weights; /* packed */
  struct blocking blocking;
  const char *weight_kgroups; /* of a quantized depthwise layer */
  struct blocking_i8 blocking_i8;
  struct tail tail;
};

struct conv_algorithm {
  at_status (*prepare)(struct conv_plan *plan); /* packs the weights, and asks for scratch space */
  void (*run)(const struct conv_plan *plan, const struct images *images, const struct team *team);
};

extern const struct conv_algorithm conv_dense, conv_depthwise, conv_winograd, conv_planes, conv_phases, conv_scatter,
    conv_dense_i8, conv_depthwise_i8, conv_winograd_i8;

/* A GEMM for each group, whose rows of A are the windows of the images' geometry. */
struct gemm window_gemm(const struct conv_plan *plan, const struct blocking *blocking,
                                      const struct images *images);
void run_groups(const struct conv_plan *plan, const struct gemm *first, const struct team *team);

/* Chooses the blocks of such a GEMM. With `whole_rows`, one run of A is a whole row of the window. */
void window_blocking(struct blocking *blocking, const struct conv_plan *plan, const struct geometry *g,
                     bool whole_rows);

/* Finishes a plan whose algorithm takes integers, for images in float32. */
at_status plan_scaled(struct conv_plan *plan);
