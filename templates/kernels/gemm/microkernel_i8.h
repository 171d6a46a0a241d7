/* The contract between the loops of an integer gemm and its generated micro-kernels.
 *
 * K goes in k-groups of two or four, which is what one lane of a dot step takes.
 * A row of A is a run of 32-bit kgroups: pairs of int16, or quads of bytes. A panel of B is
 *
 *   int32 start[columns]            what each sum starts from, which cancels A's zero point
 *   int8 weight[kgroup][column][term]  or int16, for wide pairs
 *
 * If the dot step may clip, no pair in the panel can: the weights that would are moved to a list for
 * each vector of columns, which follow. An entry is an int32 kgroup and a vector; kgroup -1 ends a list.
 */
#pragma once

#include <stdbool.h>

#include "kernels/gemm/epilogue_i8.h"

enum {
  MAX_INTEGER_ROWS = 14,
  KGROUP_BYTES = 4,
  RUN_SLACK = 64, /* a run may spoil so many bytes after it, so runs, and rows end to end, go in order */
};

/* The same part of K of several rows of A. Padding takes the zero point. */
struct a_runs {
  char *to;
  size_t to_stride;
  const uint8_t *from; /* NULL if each row gets just `k` elements of padding */
  size_t from_stride;
  size_t rows, k;
  size_t runs, run_stride; /* of `k` elements each, that far apart in `from`, which follow each other in a row */
  size_t before, after;    /* padding around each run */
  const uint8_t *end;      /* of the array: whole vectors are read up to here */
  bool is_signed;
  uint8_t zero_point;
};

struct microkernel_i8_args {
  const char *a;
  size_t a_stride, kgroups;
  const uint8_t *panel;
  size_t row, tiles; /* so many tiles, one below the other */
  struct tile_epilogue epilogue;
  const struct strips *strips; /* kernels on nibbles read these from `column` on, and store float32 sums */
  size_t column;
  const uint8_t *ahead; /* memory to draw into L2 meanwhile */
  size_t ahead_step;    /* bytes of it for each kgroup */
};

typedef void microkernel_i8(const struct microkernel_i8_args *args);

struct microkernels_i8 {
  size_t lanes, columns, max_rows;
  size_t kr, weight_bytes; /* in a kgroup */
  bool signed_a;              /* quads of A are int8 rather than uint8 */
  void (*gather)(const struct a_runs *runs);
  /* NULL unless the dot step may clip. Makes the lists, and gives their bytes. */
  size_t (*move_excess)(uint8_t *weights, size_t kgroups, uint8_t *lists);
  microkernel_i8 *with_rows[MAX_INTEGER_ROWS + 1];
};
