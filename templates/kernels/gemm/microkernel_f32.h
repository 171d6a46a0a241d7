/* The contract between the loops of a gemm and its generated micro-kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
  MAX_TILE_ROWS = 14,
  MAX_TILE_COLUMNS = 128,
  STREAMING_ROWS = 2, /* tiles this low wait for memory alone, and fetch nothing ahead */
};

/* C = clamp(bias + A * B + addend), where a row of A comes in `taps` runs of `depth` terms. */
struct microkernel_args {
  const float *const *a; /* a[tap * a_stride + row] is where that run starts */
  size_t a_stride, taps, depth;
  const float *b; /* whole vectors, one row for each term */
  size_t b_stride;
  const float *bias;   /* whole vectors */
  const float *row_bias; /* one value for each row, or NULL */
  const float *addend; /* laid out like C, and maybe C itself; or NULL */
  float *c;
  size_t c_stride;
  size_t last_lanes; /* columns of C in the tile's last vector */
  bool fetches_c;    /* C and the addend may be far away */
  bool clamps;
  float low, high;
  const char *ahead; /* memory to draw into L2 meanwhile */
  size_t ahead_step; /* bytes of it for each term */
};

typedef void microkernel(const struct microkernel_args *args);

/* The micro-kernels of one width, with every number of rows that fits the registers. */
struct microkernels {
  size_t lanes, columns, max_rows;
  microkernel *with_rows[MAX_TILE_ROWS + 1];
};
