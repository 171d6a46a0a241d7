/* Attention's plan. The queries of the heads that share a head of keys are the rows of one product. */
#pragma once

#include "kernels/attention/attention.h"
#include "runtime/ops/gemm/gemm_f32.h"

enum { QUERIES, KEYS, VALUES, MASK, OUTPUT, ARRAY_COUNT };
enum { BATCH, HEAD, POSITION };

/* Columns in panels, as a GEMM's B has them. The last may be narrower. */
struct panels {
  const struct microkernels *kernels, *last_kernels;
  size_t width, count, columns;
};

struct attention_plan {
  at_plan base;
  size_t heads, group, length, key_count, depth, value_depth; /* `heads` of keys, and a `group` of queries for each */
  size_t strides[ARRAY_COUNT][3];                             /* in elements; 0 where a mask repeats */
  bool has_mask, mask_is_bool, mask_repeats, is_causal, zeroes_nan;
  enum at_empty_rows empty_rows;
  float scale;

  struct panels keys, values;
  size_t mr, block_rows, block_keys, row_blocks;
  bool packs_keys, packs_values;
  size_t score_stride, sum_stride;
  size_t pointers_offset, scores_offset, sums_offset, keys_offset, values_offset;

  /* In int16, each query and each key is a row of pairs with a scale, and a panel of keys starts with zeros. */
  bool is_int16;
  size_t pairs, pairs_offset, key_scales_offset, query_scales_offset;
  struct limits limits;
};

at_status run_attention(const at_plan *plan, const struct run *run);
