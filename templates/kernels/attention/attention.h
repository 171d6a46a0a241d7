/* What attention needs beside the micro-kernels of a GEMM: a running softmax, and the scores of a single query. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { MAX_LANES = 16 };

/* One query, and its softmax over the keys so far. */
struct query {
  _Alignas(64) float totals[MAX_LANES]; /* of its weights, in each lane */
  float top;                            /* its largest score, which has the weight 1 */
  const void *mask;                     /* its row, or NULL */
  size_t first, end;                    /* it sees no key outside these */
  float *out;
};

/* Turns a block of scores into weights, and rescales what the earlier blocks gave. */
struct weigh_args {
  struct query *queries;
  size_t count, first_key, keys;
  float *scores, *sums; /* a row for each query, in whole vectors */
  size_t score_stride, sum_stride;
  float scale;
  bool mask_is_bool, mask_repeats; /* a mask that repeats has one element for all keys */
};

struct attention_kernels {
  void (*weigh)(const struct weigh_args *args);

  /* Reads the keys where they lie, and writes whole vectors. */
  void (*score)(float *scores, const float *query, const float *keys, size_t stride, size_t count, size_t depth);

  /* Writes a query's output from its sums, and returns its total weight. */
  float (*normalize)(const struct query *query, const float *sums, size_t depth);

  /* Turns the int32 sums of a product in int16 into scores, in whole vectors. */
  void (*rescale)(float *scores, size_t stride, size_t rows, size_t count, const float *query_scales, const float *key_scales);
};
