/* What the tuner writes into tables.c. */
#pragma once

#include "runtime/core/base.h"
#include "runtime/core/variant.h"

enum { SIGNATURE_DIMS = 8 };

extern const struct build {
  const char *isa;
  const char *const *features; /* ends with NULL */
  size_t lanes;                /* floats in the widest vector */
  size_t l2_bytes;
  int threads; /* the largest tuned count */
  const struct gemm_tiles *const *edge_tiles; /* one, two, ... widest vectors across */
  const struct reorder_kernels *reorder;
  const struct winograd_kernels *winograd[2]; /* F(2, 3) and F(4, 3) */
  const struct integer_tiles *const *pair_tiles, *const *wide_pair_tiles,
                                                     *const *quad_tiles; /* those that the ISA uses */
  const struct integer_winograd_kernels *integer_winograd;
  const struct map_kernel *quantize, *dequantize, *lookup;
} build;

/* Both lists end with a row whose kind is NULL. */
extern const struct winner {
  const char *kind;
  int64_t dims[SIGNATURE_DIMS];
  const char *options;
  int threads;
  struct variant variant;
} winners[];

extern const struct fallback {
  const char *kind; /* a prefix */
  int64_t at_least[SIGNATURE_DIMS], at_most[SIGNATURE_DIMS]; /* zero sets no bound */
  int64_t min_volume;                                        /* of the dims' product */
  int threads;
  struct variant variant;
} defaults[];
