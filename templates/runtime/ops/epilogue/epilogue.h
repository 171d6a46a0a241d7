/* What happens to a kernel's sums on their way to the output, as a list of steps.
 *
 * GEMM and convolution kernels do the leading steps in registers. One loop does the rest to each finished block
 * while it is in cache, so a new kind of step needs no new micro-kernel.
 */
#pragma once

#include "kernels/elementwise/map.h"
#include "runtime/core/context.h"
#include "runtime/core/quant.h"

/* Kernels can fuse those up to REQUANTIZE, each at most once and in this order. The last two work on bytes. */
enum epilogue_kind { SCALE, ADD_BIAS, ADD_RESIDUAL, CLAMP, REQUANTIZE, APPLY_FUNCTION, LOOK_UP, ADD_BYTES };

/* Unlike ADD_RESIDUAL, it adds the residual to bytes that are rounded already, and rounds again. */
struct byte_sum {
  struct byte_params params;
  bool residual_is_first; /* the order of the operands bears on near-ties */
};

struct epilogue_step {
  enum epilogue_kind kind;
  const float *per_column;           /* SCALE and ADD_BIAS */
  at_quant quant;                    /* ADD_RESIDUAL and REQUANTIZE */
  float parameters[2];               /* CLAMP: low and high; APPLY_FUNCTION: its second argument */
  const struct map_kernel *function; /* APPLY_FUNCTION and ADD_BYTES */
  union {
    const uint8_t *table;       /* LOOK_UP */
    const struct byte_sum *sum; /* ADD_BYTES */
  };
};

enum { MAX_EPILOGUE_STEPS = 8 };

struct epilogue {
  const struct isa *isa;
  size_t count, fused; /* the first `fused` steps are the kernel's to do */
  struct epilogue_step steps[MAX_EPILOGUE_STEPS];

  /* The fused steps that every kernel reads, with values that do nothing where a step is absent. */
  const float *bias;
  bool clamps;
  float low, high;
};

/* An empty list. */
struct epilogue epilogue_new(const struct isa *isa);

/* Appends a step for epilogue_finish to do. */
void epilogue_append(struct epilogue *epilogue, struct epilogue_step step);

/* Appends a step for the kernel to do, if kernels can do it after the steps so far; else as above. */
void epilogue_fuse(struct epilogue *epilogue, struct epilogue_step step);

/* The fused step of that kind, or NULL. */
const struct epilogue_step *fused_step(const struct epilogue *epilogue, enum epilogue_kind kind);

static inline bool has_unfused_steps(const struct epilogue *epilogue) { return epilogue->fused < epilogue->count; }

/* Does the unfused steps to a block, in place. A step that gives bytes needs a dense block, and writes to `bytes`,
 * which may be the block itself. */
void epilogue_finish(const struct epilogue *epilogue, void *block, size_t rows, size_t columns, size_t stride,
                     void *bytes);

/* The same for a dense block of floats in scratch space, whose first columns end up in the output. */
void epilogue_store_floats(const struct epilogue *epilogue, float *stage, size_t rows, size_t columns, size_t width,
                           float *output, size_t stride);

/* A dense block in scratch space, on its way to an output of bytes. */
struct staged_block {
  void *stage;
  uint8_t *spare;              /* room for rows * width bytes */
  size_t rows, columns, width; /* only the first columns of the width are wanted */
  const uint8_t *residual;     /* for ADD_BYTES; it may be the output */
  uint8_t *output;
  size_t stride; /* of both */
};

/* Does the unfused steps, which may include ADD_BYTES, and leaves the result in the output. */
void epilogue_store_bytes(const struct epilogue *epilogue, const struct staged_block *block);
