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

static void apply_function(const struct epilogue_step *step, float *values, size_t rows, size_t columns, size_t stride) {
  const bool dense = columns == stride;
  const struct map_input inputs[] = {{values, stride}, {step->parameters, 0}};
  step->function->run(&(struct map_args){
      .rows = dense ? 1 : rows,
      .columns = dense ? rows * columns : columns,
      .inputs = inputs,
      .scalars = step->function->arity == 2 ? 1 << 1 : 0,
      .output = values,
      .output_stride = stride,
  });
}

void epilogue_finish(const struct epilogue *e, void *block, size_t rows, size_t columns, size_t stride, void *bytes) {
  for (const struct epilogue_step *step = e->steps + e->fused; step < e->steps + e->count; step++) {
    if (step->kind == APPLY_FUNCTION) {
      apply_function(step, block, rows, columns, stride);
      continue;
    }
    if (step->kind == REQUANTIZE) quantize_floats(e->isa, bytes, block, rows * columns, &step->quant);
    if (step->kind == LOOK_UP) look_up_bytes(e->isa, bytes, block, rows * columns, step->table);
    block = bytes;
  }
}
