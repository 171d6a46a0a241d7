/* The loops around the micro-kernel, shared by matmul, linear layers and convolutions.
 *
 * They differ in how the rows of A are found, and in whether B was packed beforehand. A is never
 * interleaved: the micro-kernel reads it through one pointer for each row.
 */
#pragma once

#include "runtime/core/partition.h"
#include "kernels/gemm/reorder.h"
#include "kernels/gemm/microkernel_f32.h"
#include "runtime/ops/layer/narrow.h"

extern const float no_bias[MAX_TILE_COLUMNS];

/* The register tile and the cache blocks of one GEMM. They are chosen when planning. */
struct blocking {
  const struct isa *isa;
  size_t columns;     /* of B and C */
  size_t taps, depth; /* a row of A comes in `taps` runs of `depth` terms */

  const struct microkernels *kernels, *last_kernels; /* the last panel may be narrower */
  size_t mr, nr, panels;
  size_t block_taps, block_depth; /* KC: several whole runs, or a part of one */
  size_t block_tiles;             /* MC */
  size_t block_panels;            /* NC */
  bool pack_a, pack_b;
  enum split split;

  const struct strip_kernels *widening; /* if B is these strips, which are widened a block at a time */
  struct strips strips;

  size_t pointers_offset, a_offset, b_offset, scratch_bytes;
};

/* What the operands allow or need, whatever the variant would like. */
enum { COPIES_A = 1, MAY_PACK_B = 2, MUST_PACK_B = 4 };

static inline unsigned layer_needs(const at_layer *layer) { return has_strips(&layer->options) ? MUST_PACK_B : 0; }

void blocking_init(struct blocking *blocking, const struct isa *isa, const struct variant *variant, size_t rows,
                   size_t columns, size_t taps, size_t depth, unsigned needs);

/* One cache block of A. */
struct a_block {
  struct range rows, taps, k;
  const float **pointers; /* to be filled: [tap][row], counted from the block's corner */
  float *copies;          /* with COPIES_A, room for every run at copy_stride(k) */
  const float *next;      /* may be filled: memory that the next block will read */
  size_t next_floats;
};

/* An odd number of cache lines, so that neighbouring runs fall in different sets. */
static inline size_t copy_stride(size_t k) { return (divide_up(k, 16) | 1) * 16; }

static inline void point_at_rows(const float **pointers, size_t count, const float *first, size_t stride) {
#pragma GCC unroll 4
  for (size_t row = 0; row < count; row++) pointers[row] = first + row * stride;
}

/* Where a register tile starts, in the rows and in C. */
struct tile_place {
  size_t row, offset;
};

struct gemm;
typedef void locate_function(const struct gemm *gemm, struct a_block *block);

/* Rows of a matrix, a_stride apart; or its columns, for a transposed A, which needs COPIES_A. */
locate_function locate_rows, locate_columns;

/* C = epilogue(A * B + bias + residual). */
struct gemm {
  const struct blocking *blocking;
  size_t rows;

  locate_function *locate;
  const void *geometry; /* for locate */
  const float *a;
  size_t a_stride;

  const float *b;
  size_t b_stride; /* 0 for panels that were packed beforehand */
  bool b_transposed;
  size_t panel_k, first_k; /* of such panels, which may hold more terms than this sum uses */

  float *c;
  size_t c_stride;
  size_t segment_rows, segment_stride; /* if not zero, C's rows come in runs of so many, so far apart */
  const float *bias, *residual;        /* either may be NULL */
  const float *row_bias;               /* one value for each row, or NULL */
  const struct epilogue *epilogue;     /* for its clamp and its unfused steps, or NULL */
};

/* Points a copy of the first gemm at the operands of another in its batch. */
typedef void select_function(struct gemm *gemm, size_t index, const void *context);

struct batch {
  size_t count;
  select_function *select;
  const void *context;
};

/* Runs a batch of GEMMs of one shape, cut into about `tasks` tasks. */
void gemm_compute(const struct gemm *first, struct batch batch, const struct team *team, size_t tasks);

/* About how many vector instructions a GEMM takes, for choosing a number of threads. */
double gemm_work(const struct isa *isa, double rows, double columns, double k);

/* Floats in all the panels of one B. */
size_t panel_floats(struct packing packing, size_t columns, size_t k);

/* The layer's weights as panels for that blocking, one group after another. Strips go into the blocking instead. */
at_status layer_panels(at_plan *plan, struct blocking *blocking, const float **panels);

static inline struct packing panel_packing(const struct blocking *blocking) {
  return (struct packing){FORM_PANELS, (uint32_t)blocking->nr, (uint32_t)blocking->isa->lanes, 0};
}

/* The width of the panel that starts with `columns` still to go. */
static inline size_t panel_width(struct packing packing, size_t columns) {
  return columns >= packing.width ? packing.width : round_up(columns, packing.lanes);
}
