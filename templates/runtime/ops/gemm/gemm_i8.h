/* The loops around the integer micro-kernels, shared by matmul, linear layers and convolutions.
 *
 * Unlike in float32, a block of A is always copied, which widens it, pads it and gives it the sign that the dot step takes.
 * A float32 A is quantized in that copy.
 * K is never cut in blocks, because an 8-bit C has no room for a partial sum.
 */
#pragma once

#include "kernels/gemm/microkernel_i8.h"
#include "runtime/ops/epilogue/requantize.h"
#include "runtime/ops/layer/narrow.h"

/* The register tile and the cache blocks. They are chosen when planning. */
struct blocking_i8 {
  const struct isa *isa;
  size_t columns, k, kgroups;
  size_t taps; /* of a convolution's window, or 1 */
  const struct microkernels_i8 *kernels, *last_kernels; /* the last panel may be narrower */
  size_t mr, nr, panels;
  size_t block_rows, block_panels; /* MC and NC */
  enum split split;
  at_quant a; /* its scale is not used */
  void (*gather)(const struct a_runs *runs);
  size_t input_bytes; /* 2 for int16, which is gathered as bytes */
  size_t a_stride, stage_offset, rows_offset, scratch_bytes;

  enum scales input_scales; /* if the input is float32 */
  bool quantizes_rows;      /* or else it is quantized beforehand */
  struct limits limits;
  struct strips strips; /* in place of `packed`, for nibbles */

  const uint64_t *packed; /* a layer's: where each panel starts, in bytes from here */
  struct output_i8 output;
};

/* For a product that packs its own B, and takes plain sums. */
void blocking_i8_init(struct blocking_i8 *blocking, const struct isa *isa, const struct variant *variant,
                      size_t rows, size_t columns, size_t k, at_quant a);

/* For a layer whose weights the caller packs, in sums of k terms. */
void blocking_i8_of_layer(struct blocking_i8 *blocking, const at_plan *plan, const struct epilogue *epilogue, size_t rows, size_t k);

/* For a layer, whose weights it packs. */
at_status blocking_i8_for(struct blocking_i8 *blocking, at_plan *plan, const struct epilogue *epilogue, size_t rows);

static inline const struct microkernels_i8 *kernels_of_panel(const struct blocking_i8 *b, size_t panel) {
  return panel + 1 == b->panels ? b->last_kernels : b->kernels;
}

/* A stride of an odd number of cache lines, so that neighbours fall in different sets. */
static inline size_t odd_lines(size_t bytes) { return (divide_up(bytes, CACHE_LINE) | 1) * CACHE_LINE; }

/* In a row of A, for each byte that is gathered. */
static inline size_t a_element_bytes(const struct blocking_i8 *b) { return b->kernels->kr == 2 ? 2 / b->input_bytes : 1; }

/* A uint8 as it lies in A. */
static inline int32_t as_gathered(const struct blocking_i8 *b, int32_t value) { return value - 128 * b->kernels->signed_a; }

/* For a copy of a plan's blocking, once a run has quantized its input. The panels start from minus their columns' sums. */
static inline void use_quant(struct blocking_i8 *b, at_quant quant) {
  b->a = quant, b->output.scale = quant.scale, b->output.start_factor = as_gathered(b, quant.zero_point) - 1;
}

/* Some columns of a matrix of bytes. Term (tap, channel) of a sum is its row channel * taps + tap. */
struct b_source {
  const uint8_t *data;
  size_t stride, columns, taps;
  bool transposed;
  uint8_t flip;
};

/* The most that a panel takes, and the room that packing it needs besides. */
size_t panel_room(const struct blocking_i8 *blocking);
size_t packing_room(const struct blocking_i8 *blocking);

/* Gives the bytes of the panel's lists, which follow it. */
size_t pack_panel(const struct blocking_i8 *blocking, const struct microkernels_i8 *kernels, uint8_t *panel,
                  const struct b_source *source, char *room);

/* Starts the runs for rows of A that are written from `to` on. */
struct a_runs runs_into(const struct blocking_i8 *blocking, char *to, const uint8_t *end);

/* Copies whole rows of a matrix into A. */
void gather_rows(const struct blocking_i8 *blocking, char *to, const uint8_t *from, size_t stride, size_t rows,
                 const uint8_t *end);

/* Runs the micro-kernels down all the rows of a block of A. */
void multiply_panel(const struct blocking_i8 *blocking, const struct microkernels_i8 *kernels,
                    struct microkernel_i8_args *args, size_t rows);

/* A block of A times one panel, with its epilogue. `next` is the memory to fetch meanwhile, or NULL. */
void finish_panel(const struct blocking_i8 *blocking, const struct output_i8 *output, struct range rows,
                  size_t index, size_t first_column, const uint8_t *panel, const uint8_t *next, char *scratch);

/* A layer: one product for each group, with the groups side by side in the output. */
struct gemm_i8 {
  const struct blocking_i8 *blocking;
  size_t rows, groups;
  const uint8_t *input, *input_end; /* float32, if the blocking quantizes rows */
  const void *residual;
  void *output;
  size_t input_stride, output_stride; /* between rows, in elements; the residual has the output's */
  /* Writes some rows of a group's A. NULL if the input is that matrix, with the groups side by side. */
  void (*gather)(const struct gemm_i8 *gemm, size_t group, struct range rows, char *to);
  const void *geometry; /* for gather */
};

void gemm_i8_compute(const struct gemm_i8 *gemm, const struct team *team, size_t tasks);
