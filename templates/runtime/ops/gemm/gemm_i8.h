/* The loops around the integer micro-kernels, shared by matmul, linear layers and convolutions.
 *
 * Unlike in float32, a block of A is always copied, which widens it, pads it and evens out its sign.
 * And a sum is never cut in blocks, because an 8-bit C has no room for a part of one.
 */
#pragma once

#include "runtime/ops/epilogue/requantize.h"
#include "kernels/gemm/microkernel_i8.h"

/* Settled when planning. */
struct integer_blocking {
  size_t columns, terms, cells;
  size_t taps; /* of a convolution's window, or 1 */
  const struct integer_tiles *tiles, *last_tiles; /* the last panel may be narrower */
  size_t mr, nr, panels;
  size_t block_rows, block_panels; /* MC and NC */
  const char *split;
  at_quant a; /* its scale is not used */
  size_t a_stride, stage_offset, scratch_bytes;

  const uint64_t *packed; /* a layer's: where each panel starts, in bytes from here */
  struct outlet outlet;
};

/* For a product that packs its own B, and takes plain sums. */
void integer_blocking_init(struct integer_blocking *blocking, const struct variant *variant, size_t rows,
                           size_t columns, size_t terms, at_quant a);

/* For a layer, whose weights it packs. */
at_status integer_blocking_for(struct integer_blocking *blocking, const at_plan *plan, size_t rows);

static inline const struct integer_tiles *tiles_of_panel(const struct integer_blocking *b, size_t panel) {
  return panel + 1 == b->panels ? b->last_tiles : b->tiles;
}

/* A stride of an odd number of cache lines, so that neighbours fall in different sets. */
static inline size_t odd_lines(size_t bytes) { return (divide_up(bytes, CACHE_LINE) | 1) * CACHE_LINE; }

/* In a row of A. */
static inline size_t term_bytes(const struct integer_blocking *b) { return b->tiles->terms == 2 ? 2 : 1; }

/* Some columns of a matrix of bytes. Term (tap, channel) of a sum is its row channel * taps + tap. */
struct b_source {
  const uint8_t *data;
  size_t stride, columns, taps;
  bool transposed;
  uint8_t flip;
};

/* The most that a panel takes, and the room that packing it needs besides. */
size_t panel_room(const struct integer_blocking *blocking);
size_t packing_room(const struct integer_blocking *blocking);

/* Gives the bytes of the panel's lists, which follow it. */
size_t pack_panel(const struct integer_blocking *blocking, const struct integer_tiles *tiles, uint8_t *panel,
                  const struct b_source *source, char *room);

/* Starts the runs for rows of A that are written from `to` on. */
struct a_runs runs_into(const struct integer_blocking *blocking, char *to, const uint8_t *end);

/* Copies whole rows of a matrix into A. */
void gather_rows(const struct integer_blocking *blocking, char *to, const uint8_t *from, size_t stride, size_t rows,
                 const uint8_t *end);

/* Runs the micro-kernels down all the rows of a block of A. */
void multiply_panel(const struct integer_blocking *blocking, const struct integer_tiles *tiles,
                    struct integer_args *args, size_t rows);

/* A block of A times one panel, through the outlet. `next` is the memory to fetch meanwhile, or NULL. */
void finish_panel(const struct integer_blocking *blocking, const struct outlet *outlet, struct range rows,
                  size_t index, size_t first_column, const uint8_t *panel, const uint8_t *next, char *scratch);

/* A layer: one product for each group, with the groups side by side in the output. */
struct integer_contraction {
  const struct integer_blocking *blocking;
  size_t rows, groups;
  const uint8_t *input, *input_end;
  const void *residual;
  void *output;
  /* Writes some rows of a group's A. NULL if the input is that matrix, with the groups side by side. */
  void (*gather)(const struct integer_contraction *contraction, size_t group, struct range rows, char *to);
  const void *geometry; /* for gather */
};

void contract_integers(const struct integer_contraction *contraction, const struct team *team, size_t tasks);
