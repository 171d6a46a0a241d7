#include "runtime/ops/epilogue/epilogue.h"

#include <math.h>

#include "runtime/ops/common/bytes.h"

struct epilogue epilogue_new(const struct isa *isa) {
  return (struct epilogue){.isa = isa, .low = -INFINITY, .high = INFINITY};
}

void epilogue_append(struct epilogue *e, struct epilogue_step step) { e->steps[e->count++] = step; }

void epilogue_fuse(struct epilogue *e, struct epilogue_step step) {
  const bool fuses =
      step.kind <= REQUANTIZE && !has_unfused_steps(e) && (!e->count || e->steps[e->count - 1].kind < step.kind);
  epilogue_append(e, step);
  if (!fuses) return;
  e->fused++;
  if (step.kind == ADD_BIAS) e->bias = step.per_column;
  if (step.kind == CLAMP) e->clamps = true, e->low = step.parameters[0], e->high = step.parameters[1];
}

const struct epilogue_step *fused_step(const struct epilogue *e, enum epilogue_kind kind) {
  for (size_t i = 0; i < e->fused; i++)
    if (e->steps[i].kind == kind) return &e->steps[i];
  return NULL;
}

static void apply_function(const struct epilogue_step *step, const float *values, size_t rows, size_t columns, size_t stride,
                           float *to, size_t to_stride) {
  const bool dense = columns == stride && columns == to_stride;
  const struct map_input inputs[] = {{values, stride}, {step->parameters, 0}};
  step->function->run(&(struct map_args){
      .rows = dense ? 1 : rows,
      .columns = dense ? rows * columns : columns,
      .inputs = inputs,
      .scalars = step->function->arity == 2 ? 1 << 1 : 0,
      .output = to,
      .output_stride = to_stride,
  });
}

void epilogue_finish(const struct epilogue *e, void *block, size_t rows, size_t columns, size_t stride, void *bytes) {
  for (const struct epilogue_step *step = e->steps + e->fused; step < e->steps + e->count; step++) {
    if (step->kind == APPLY_FUNCTION) {
      apply_function(step, block, rows, columns, stride, block, stride);
      continue;
    }
    if (step->kind == REQUANTIZE) quantize_floats(e->isa, bytes, block, rows * columns, &step->quant);
    if (step->kind == LOOK_UP) look_up_bytes(e->isa, bytes, block, rows * columns, step->table);
    block = bytes;
  }
}

void epilogue_store_floats(const struct epilogue *e, float *stage, size_t rows, size_t columns, size_t width, float *output,
                           size_t stride) {
  /* A function is quick on strided rows only if they fill its unrolled loop. */
  if (e->fused + 1 == e->count && columns % (4 * e->isa->lanes) == 0) {
    apply_function(&e->steps[e->fused], stage, rows, columns, width, output, stride);
    return;
  }
  epilogue_finish(e, stage, rows, width, width, NULL);
  copy_rows(output, stride * sizeof(float), stage, width * sizeof(float), rows, columns * sizeof(float));
}

/* LOOK_UP or ADD_BYTES, on the whole width of the stage. */
static void map_bytes(const struct isa *isa, const struct epilogue_step *step, const struct staged_block *block,
                      struct map_input residual, void *to, size_t stride) {
  const bool adds = step->kind == ADD_BYTES, swaps = adds && step->sum->residual_is_first;
  const bool dense = stride == block->width && (!adds || residual.stride == block->width);
  const struct map_input own = {block->stage, block->width}, inputs[] = {swaps ? residual : own, swaps ? own : residual};
  (adds ? step->function : isa->lookup)->run(&(struct map_args){
      .rows = dense ? 1 : block->rows,
      .columns = dense ? block->rows * block->width : block->width,
      .inputs = inputs,
      .output = to,
      .output_stride = stride,
      .params = adds ? &step->sum->params : &(struct byte_params){.table = step->table},
  });
}

void epilogue_store_bytes(const struct epilogue *e, const struct staged_block *block) {
  const size_t rows = block->rows, width = block->width;
  /* The kernels on bytes are quick on strided rows only if those are whole vectors of sums. */
  const bool is_ragged = block->columns < width || width % e->isa->lanes;
  struct map_input residual = {block->residual, block->stride};
  if (block->residual && is_ragged) {
    copy_rows(block->spare, width, block->residual, block->stride, rows, block->columns);
    residual = (struct map_input){block->spare, width};
  }
  for (const struct epilogue_step *step = e->steps + e->fused, *end = e->steps + e->count; step < end; step++) {
    if (step->kind == APPLY_FUNCTION) {
      apply_function(step, block->stage, rows, width, width, block->stage, width);
    } else if (step->kind == REQUANTIZE) {
      quantize_floats(e->isa, block->stage, block->stage, rows * width, &step->quant);
    } else if (is_ragged || step + 1 < end) {
      map_bytes(e->isa, step, block, residual, block->stage, width);
    } else {
      map_bytes(e->isa, step, block, residual, block->output, block->stride);
      return;
    }
  }
  copy_rows(block->output, block->stride, block->stage, width, rows, block->columns);
}
