/* What convolutions and pools share: a window that slides over images. Their loops work on NHWC. */
#pragma once

#include "kernels/conv/axis.h"
#include "runtime/core/partition.h"
#include "runtime/ops/layer/layer.h"

struct geometry {
  size_t batch, in_channels, out_channels, groups;
  struct axis y, x;
  bool transposed;
  size_t in_stride, out_stride; /* elements from one pixel to the next; a residual has the output's */
};

static inline size_t output_pixels(const struct geometry *g) { return g->batch * g->y.out * g->x.out; }
static inline size_t input_elements(const struct geometry *g) { return g->batch * g->y.in * g->x.in * g->in_channels; }

/* The taps along an axis whose inputs exist, for one output. */
static inline struct range present_taps(const struct axis *axis, int64_t output) {
  const int64_t start = output * axis->stride - axis->before;
  int64_t first = 0, end = axis->kernel;
  while (first < end && start + first * axis->dilation < 0) first++;
  while (end > first && start + (end - 1) * axis->dilation >= axis->in) end--;
  return (struct range){first, end};
}

/* Checks x against the options, and gives the output's shape in the same layout. */
at_status geometry_init(struct geometry *g, const struct layer_options *options, bool ceil_mode,
                        const at_shape *input, at_shape *output);

/* Some output rows of one image as an image of their own, whose input starts at line `first_line`. */
struct geometry geometry_band(const struct geometry *g, int64_t row, int64_t rows, int64_t *first_line);

/* The rows of a band whose input and output take about that many elements. */
size_t band_rows_for(const struct geometry *g, size_t elements);

/* The members that the keys of all such ops have. */
#define WINDOW_KEY(o)                                                                       \
  .kernel = {(o)->kernel[0], (o)->kernel[1]}, .stride = {(o)->stride[0], (o)->stride[1]},   \
  .padding = {(o)->padding[0], (o)->padding[1], (o)->padding[2], (o)->padding[3]}, .layout = (o)->layout

struct images {
  struct geometry geometry; /* the plan's own, or that of a band of its rows */
  union {
    struct {
      const float *input, *residual;
      float *output;
    };
    struct { /* for any number type */
      const uint8_t *input_bytes, *residual_bytes;
      uint8_t *output_bytes;
    };
  };
  void *spare; /* the plan's spare_bytes, which the whole team shares */
};

/* Up to `rows` output rows of one image, in place. */
struct images images_band(const at_plan *plan, const struct images *images, size_t image, int64_t row, int64_t rows);

struct window_plan {
  at_plan base;
  struct geometry geometry;
  void (*run)(const struct window_plan *plan, const struct images *images, const struct team *team);
  bool reads_nchw;  /* `run` takes that layout itself */
  size_t band_rows; /* for changing the layout */
  size_t least_images; /* that `run` needs whole and together, since they share a scale; or 0 */
  size_t spare_bytes;
};

/* Finishes a plan, so that `run` serves arrays in that layout. Its rows are lines in NHWC, and else images. */
at_status plan_layout(struct window_plan *plan, at_layout layout);
