/* What the algorithms for windows over images share. All but planes.c work on NHWC; layout.c adapts NCHW. */
#pragma once

#include "kernels/conv/axis.h"
#include "runtime/ops/gemm/gemm_f32.h"
#include "runtime/ops/gemm/gemm_i8.h"

struct geometry {
  size_t batch, in_channels, out_channels, groups;
  struct axis y, x;
  bool transposed;
};

static inline size_t output_pixels(const struct geometry *g) { return g->batch * g->y.out * g->x.out; }
static inline size_t input_elements(const struct geometry *g) { return g->batch * g->y.in * g->x.in * g->in_channels; }

/* 1x1 without stride or padding. */
bool is_pointwise(const struct geometry *g);

/* 3x3 without stride, dilation or groups. */
bool is_plain_three(const struct geometry *g);

/* Checks x against the options, and gives the output's shape in the same layout. */
at_status geometry_init(struct geometry *g, const struct layer_options *options, bool ceil_mode,
                        const at_shape *input, at_shape *output);

/* Some output rows of one image as an image of their own, whose input starts at line `first_line`. */
struct geometry geometry_band(const struct geometry *g, int64_t row, int64_t rows, int64_t *first_line);

/* The rows of a band whose input and output take about that many elements. */
size_t band_rows_for(const struct geometry *g, size_t elements);

/* `details` are the op's own options. */
struct signature geometry_signature(const at_plan *plan, const struct geometry *g, const struct layer_options *options,
                                    const char *op, const char *details);

/* As is_plain_three, from such a signature. */
bool has_plain_three(const struct winner *winner);

struct images {
  struct geometry geometry; /* the plan's own, or that of a band of its rows */
  union {
    struct {
      const float *input, *residual;
      float *output;
    };
    struct { /* for quantized ops */
      const uint8_t *input_bytes, *residual_bytes;
      uint8_t *output_bytes;
    };
  };
};

/* Up to `rows` output rows of one float32 image, in place. */
struct images images_band(const struct images *images, size_t image, int64_t row, int64_t rows);

struct conv_plan {
  at_plan base;
  struct geometry geometry;
  const struct conv_algorithm *algorithm;
  const float *weights; /* packed */
  struct blocking blocking;
  const char *weight_cells; /* of a quantized depthwise layer */
  struct integer_blocking integer_blocking;
  size_t band_rows; /* NCHW only */
};

struct conv_algorithm {
  const char *name;
  bool (*applies)(const struct conv_plan *plan, const struct variant *variant);
  at_status (*prepare)(struct conv_plan *plan); /* packs the weights, and asks for scratch space */
  void (*run)(const struct conv_plan *plan, const struct images *images, const struct team *team);
};

extern const struct conv_algorithm conv_gemm, conv_indirect, conv_direct, conv_depthwise, conv_winograd2,
    conv_winograd4, conv_planes, conv_phases, conv_scatter, conv_integer_dense, conv_integer_depthwise,
    conv_integer_winograd;

/* Makes a prepared plan run its algorithm on arrays in that layout. */
void plan_layout(struct conv_plan *plan, at_layout layout);

/* A contraction for each group, whose rows of A are the windows of the images' geometry. */
struct contraction window_contraction(const struct conv_plan *plan, const struct blocking *blocking,
                                      const struct images *images);
void contract_groups(const struct conv_plan *plan, const struct contraction *first, const struct team *team);

/* Cuts up such a contraction. With `whole_rows`, one run of A is a whole row of the window. */
void window_blocking(struct blocking *blocking, const struct conv_plan *plan, const struct geometry *g,
                     bool whole_rows);
