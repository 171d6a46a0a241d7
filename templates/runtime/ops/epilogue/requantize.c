#include "runtime/ops/epilogue/requantize.h"

#include <string.h>

#include "runtime/ops/elementwise/bytes.h"

struct outlet outlet_of(const at_layer *layer) {
  if (!layer) return (struct outlet){.exit.form = EXIT_SUMS, .element_bytes = sizeof(int32_t)};
  const at_quant *output = &layer->options.output, *residual = &layer->options.residual;
  const struct activation *activation = &layer->activation;
  struct exit exit = {
      .form = is_byte(output->dtype) && !activation->function ? EXIT_BYTES : EXIT_FLOATS,
      .multipliers = layer_multipliers(layer),
      .bias = layer->bias,
      .residual_flip = -byte_minimum(residual->dtype),
      .residual_zero_point = residual->zero_point - byte_minimum(residual->dtype),
      .residual_multiplier = scale_ratio(residual->scale / layer_unit(layer)),
      .low = activation->low,
      .high = activation->high,
  };
  if (exit.form == EXIT_BYTES) exit.rounding = rounding_within(output, exit.low, exit.high);
  return (struct outlet){exit, layer, dtype_bytes(output->dtype)};
}

void outlet_point(struct outlet *outlet, void *output, const void *residual, size_t stride) {
  outlet->exit.to = output;
  outlet->exit.stride = stride * outlet->element_bytes;
  outlet->exit.residual = residual;
  outlet->exit.residual_stride = stride;
}

static bool has_function(const struct outlet *outlet) { return outlet->layer && outlet->layer->activation.function; }

static bool is_staged(const struct outlet *outlet, const struct patch *patch) {
  return patch->columns < patch->width || has_function(outlet);
}

static char *corner_of(const struct outlet *outlet, const struct patch *patch) {
  return outlet->exit.to + patch->row * outlet->exit.stride + patch->column * outlet->element_bytes;
}

void open_exit(struct exit *exit, const struct outlet *outlet, const struct patch *patch) {
  *exit = outlet->exit;
  exit->to = corner_of(outlet, patch);
  if (outlet->layer) exit->multipliers += patch->column, exit->bias += patch->column;
  if (exit->residual) exit->residual += patch->row * exit->residual_stride + patch->column;
  if (!is_staged(outlet, patch)) return;
  exit->to = patch->stage;
  exit->stride = patch->width * (exit->form == EXIT_BYTES ? 1 : sizeof(float));
  if (!exit->residual || patch->columns == patch->width) return;
  uint8_t *copy = (uint8_t *)patch->stage + patch->rows * patch->width * sizeof(float);
  copy_rows(copy, patch->width, exit->residual, exit->residual_stride, patch->rows, patch->columns);
  exit->residual = copy;
  exit->residual_stride = patch->width;
}

void close_exit(const struct outlet *outlet, const struct patch *patch) {
  if (!is_staged(outlet, patch)) return;
  if (has_function(outlet)) {
    const size_t count = patch->rows * patch->width;
    float *values = (float *)patch->stage;
    activation_apply(&outlet->layer->activation, values, 1, count, count);
    if (outlet->element_bytes == 1) quantize_floats(values, values, count, &outlet->layer->options.output);
  }
  copy_rows(corner_of(outlet, patch), outlet->exit.stride, patch->stage, patch->width * outlet->element_bytes,
            patch->rows, patch->columns * outlet->element_bytes);
}
