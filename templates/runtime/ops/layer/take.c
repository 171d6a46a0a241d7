/* Cuts a linear layer down to some of its outputs. Their weights and scales are copied as they are stored. */
#include <inttypes.h>
#include <stdlib.h>

#include "runtime/ops/layer/narrow.h"

struct shortlist {
  const at_layer *whole;
  const int64_t *indices;
  size_t count;
};

/* One output's part of a table that has a row of STRIP_COLUMNS items for each cell or block. */
static inline void copy_column(uint8_t *to, size_t to_column, const uint8_t *from, size_t column, struct range part, const size_t item) {
  to += to_column % STRIP_COLUMNS * item, from += column % STRIP_COLUMNS * item;
  for (size_t offset = part.begin; offset < part.end; offset += STRIP_COLUMNS * item) memcpy(to + offset, from + offset, item);
}

static void copy_weights(at_layer *layer, size_t output, const at_layer *whole, size_t source) {
  const struct layer_options *o = &whole->options;
  if (!has_strips(o)) {
    memcpy(layer->weight_bytes + output * layer_row_bytes(o), whole->weight_bytes + source * layer_row_bytes(o), layer_row_bytes(o));
    return;
  }
  const struct strips s = layer_strips(whole);
  uint8_t *strip = layer->weight_bytes + output / STRIP_COLUMNS * s.bytes;
  if (o->precision == AT_PRECISION_FLOAT16_WEIGHTS)
    copy_column(strip, output, strip_of(&s, source), source, (struct range){0, s.scales}, 2);
  else
    copy_column(strip, output, strip_of(&s, source), source, (struct range){0, s.zero_points}, 4);
  copy_column(strip, output, strip_of(&s, source), source, (struct range){s.zero_points, s.bytes}, 1);
}

static at_status fill_shortlist(at_layer *layer, const void *source) {
  const struct shortlist *list = source;
  const at_layer *whole = list->whole;
  if (!whole || (list->count && !list->indices)) return invalid("%s NULL", whole ? "the indices are" : "the layer is");
  if (whole->options.kind != AT_LINEAR) return invalid("the layer is %s, expected linear", at_layer_op(whole));
  const int64_t outputs = whole->options.out_channels;
  struct layer_options *o = &layer->options;
  *o = whole->options, o->out_channels = (int64_t)list->count, layer->activation = whole->activation;
  if (!list->count) o->precision = o->block = 0;
  TRY(layer_options_check(o));
  layer->weight = allocate(layer_weight_bytes(o));
  layer->bias = calloc(1, layer_bias_bytes(o));
  if (!layer->weight || !layer->bias) return out_of_memory(layer_weight_bytes(o));
  if (has_strips(o)) memset(layer->weight, 0, layer_weight_bytes(o));
  for (size_t i = 0; i < list->count; i++) {
    const int64_t given = list->indices[i], index = given < 0 ? given + outputs : given;
    if (index < 0 || index >= outputs) return invalid("the index %" PRId64 " is out of range for %" PRId64 " outputs", given, outputs);
    copy_weights(layer, i, whole, index);
    for (size_t list_index = 0; list_index < layer_lists(o); list_index++)
      memcpy(layer_list(layer, list_index) + i, layer_list(whole, list_index) + index, sizeof(float));
  }
  return AT_OK;
}

at_status at_layer_take(const at_layer *layer, const int64_t *indices, size_t count, at_layer **result) {
  return layer_new(fill_shortlist, &(struct shortlist){layer, indices, count}, result);
}
