/* What the algorithms for convolution share. All of them work on NHWC; planar.c adapts NCHW. */
#pragma once

#include "gemm/contraction.h"

/* Along one axis, tap t of output o reads input o * stride + t * dilation - before, if there is one. */
struct axis {
  int64_t in, out, kernel, stride, dilation, before;
};

struct geometry {
  size_t batch, in_channels, out_channels, groups;
  struct axis y, x;
};

static inline int64_t axis_span(const struct axis *axis) { return (axis->kernel - 1) * axis->dilation + 1; }

static inline size_t output_pixels(const struct geometry *g) { return g->batch * g->y.out * g->x.out; }

struct images {
  struct geometry geometry; /* the plan's own, or that of a band of its rows */
  const float *input, *residual;
  float *output;
};

struct conv_plan {
  at_plan base;
  struct geometry geometry;
  const struct conv_algorithm *algorithm;
  const float *weights; /* packed */
  struct blocking blocking;
  size_t band_rows; /* NCHW only */
};

struct conv_algorithm {
  const char *name;
  bool (*applies)(const struct conv_plan *plan); /* NULL if it always does */
  at_status (*prepare)(struct conv_plan *plan); /* packs the weights, and asks for scratch space */
  void (*run)(const struct conv_plan *plan, const struct images *images, const struct team *team);
};

extern const struct conv_algorithm conv_gemm, conv_indirect, conv_direct;

/* Makes a prepared plan take and give NCHW. */
void plan_planar(struct conv_plan *plan);
