#include "runtime/ops/epilogue/requantize.h"

#include "runtime/ops/common/bytes.h"

struct output_i8 output_i8_of(const struct epilogue *e, at_dtype dtype) {
  struct output_i8 output = {.tile.form = STORE_SUMS, .epilogue = e, .element_bytes = dtype_bytes(dtype)};
  if (!e) return output;
  const struct epilogue_step *residual = fused_step(e, ADD_RESIDUAL), *requantize = fused_step(e, REQUANTIZE);
  output.has_unfused_steps = has_unfused_steps(e);
  for (size_t i = e->fused; i < e->count; i++) output.adds_bytes |= e->steps[i].kind == ADD_BYTES;
  output.tile = (struct tile_epilogue){
      .form = requantize ? STORE_BYTES : STORE_FLOATS,
      .multipliers = fused_step(e, SCALE)->per_column,
      .bias = e->bias,
      .low = e->low,
      .high = e->high,
  };
  if (requantize) output.tile.rounding = rounding_within(&requantize->quant, e->low, e->high);
  if (residual) {
    /* A kernel that requantizes counts in the output's steps. */
    const double unit = requantize ? requantize->quant.scale : 1;
    output.tile.residual_flip = -byte_minimum(residual->quant.dtype);
    output.tile.residual_zero_point = residual->quant.zero_point - byte_minimum(residual->quant.dtype);
    output.tile.residual_multiplier = scale_ratio(residual->quant.scale / unit);
  }
  return output;
}

struct output_i8 output_i8_scaled(const struct epilogue *e, const int32_t *zero_points) {
  const struct epilogue_step *scale = fused_step(e, SCALE);
  return (struct output_i8){.tile.multipliers = scale ? scale->per_column : NULL, .epilogue = e, .element_bytes = sizeof(float),
                            .has_unfused_steps = has_unfused_steps(e), .rescales = true, .zero_points = zero_points};
}

void output_i8_point(struct output_i8 *output, void *array, const void *residual, size_t stride) {
  output->tile.to = array;
  output->tile.stride = stride * output->element_bytes;
  output->tile.residual = output->adds_bytes ? NULL : residual;
  output->late_residual = output->adds_bytes ? residual : NULL;
  output->tile.residual_stride = stride;
}

static bool is_staged(const struct output_i8 *output, const struct patch *patch) {
  return patch->columns < patch->width || output->has_unfused_steps;
}

static char *corner_of(const struct output_i8 *output, const struct patch *patch) {
  return output->tile.to + patch->row * output->tile.stride + patch->column * output->element_bytes;
}

/* What the stage has beyond a block of floats. */
static uint8_t *spare_of(const struct patch *patch) {
  return (uint8_t *)patch->stage + patch->rows * patch->width * sizeof(float);
}

void begin_patch(struct tile_epilogue *tile, const struct output_i8 *output, const struct patch *patch) {
  *tile = output->tile;
  if (output->rescales) {
    tile->to = patch->stage, tile->stride = patch->width * sizeof(float);
    return;
  }
  tile->to = corner_of(output, patch);
  if (output->epilogue) tile->multipliers += patch->column, tile->bias += patch->column;
  if (tile->residual) tile->residual += patch->row * tile->residual_stride + patch->column;
  if (!is_staged(output, patch)) return;
  tile->to = patch->stage;
  tile->stride = patch->width * (tile->form == STORE_BYTES ? 1 : sizeof(float));
  if (!tile->residual || patch->columns == patch->width) return;
  uint8_t *copy = spare_of(patch);
  copy_rows(copy, patch->width, tile->residual, tile->residual_stride, patch->rows, patch->columns);
  tile->residual = copy;
  tile->residual_stride = patch->width;
}

/* Into the output, unless a function follows, which is quicker on the dense stage. */
static void rescale(const struct output_i8 *output, const struct patch *patch) {
  const struct tile_epilogue *tile = &output->tile;
  const struct epilogue *e = output->epilogue;
  const bool stays = output->has_unfused_steps;
  e->isa->scaling->rescale(&(struct rescale_args){
      .sums = patch->stage,
      .to = (float *)(stays ? patch->stage : corner_of(output, patch)),
      .residual = tile->residual ? (const float *)tile->residual + patch->row * tile->residual_stride + patch->column : NULL,
      .rows = patch->rows,
      .columns = patch->columns,
      .sum_stride = patch->width,
      .to_stride = stays ? patch->width : tile->stride / sizeof(float),
      .residual_stride = tile->residual_stride,
      .multipliers = tile->multipliers ? tile->multipliers + patch->column : NULL,
      .bias = e->bias + patch->column,
      .row_scales = patch->row_scales ? patch->row_scales : &output->scale,
      .scale_stride = patch->row_scales != NULL,
      .low = e->low,
      .high = e->high,
      .starts = patch->starts,
      .zero_points = patch->row_sums ? output->zero_points + patch->column : NULL,
      .row_sums = patch->row_sums,
      .start_factor = output->start_factor,
  });
}

static void store_bytes(const struct output_i8 *output, const struct patch *patch) {
  const size_t stride = output->tile.stride;
  epilogue_store_bytes(output->epilogue, &(struct staged_block){
      .stage = patch->stage,
      .spare = spare_of(patch),
      .rows = patch->rows,
      .columns = patch->columns,
      .width = patch->width,
      .residual = output->late_residual ? output->late_residual + patch->row * stride + patch->column : NULL,
      .output = (uint8_t *)corner_of(output, patch),
      .stride = stride,
  });
}

void end_patch(const struct output_i8 *output, const struct patch *patch) {
  if (output->rescales) rescale(output, patch);
  if (output->rescales ? !output->has_unfused_steps : !is_staged(output, patch)) return;
  if (output->element_bytes == 1)
    store_bytes(output, patch);
  else if (output->has_unfused_steps)
    epilogue_store_floats(output->epilogue, (float *)patch->stage, patch->rows, patch->columns, patch->width,
                          (float *)corner_of(output, patch), output->tile.stride / sizeof(float));
  else
    copy_rows(corner_of(output, patch), output->tile.stride, patch->stage, patch->width * output->element_bytes,
              patch->rows, patch->columns * output->element_bytes);
}
