#include "support/layer.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

const char *layer_kind_name(int64_t kind) {
  static const char *const names[] = {
      [AT_LINEAR] = "linear", [AT_CONV2D] = "conv2d", [AT_BATCHNORM] = "batchnorm", [AT_CONV_TRANSPOSE2D] = "conv_transpose2d",
  };
  return (uint64_t)kind < sizeof names / sizeof *names ? names[kind] : NULL;
}

const char *at_layer_op(const at_layer *layer) { return layer ? layer_kind_name(layer->options.kind) : NULL; }

at_status layer_new(at_status (*fill)(at_layer *layer, const void *source), const void *source, at_layer **result) {
  if (!result) return invalid("the place for the layer is NULL");
  *result = NULL;
  at_layer *layer = calloc(1, sizeof *layer);
  if (!layer) return out_of_memory(sizeof *layer);
  layer->references = 1;
  const at_status status = fill(layer, source);
  if (status == AT_OK)
    *result = layer;
  else
    at_layer_free(layer);
  return status;
}

void at_layer_free(at_layer *layer) {
  if (!layer || --layer->references) return;
  for (struct packed *packed = layer->packed, *next; packed; packed = next) {
    next = packed->next;
    if (!packed->mapped) free(packed->data);
    free(packed);
  }
  if (layer->mapping) {
    munmap(layer->mapping, layer->mapped_bytes);
  } else {
    free(layer->weight);
    free(layer->bias);
  }
  free(layer);
}

/* One lock for all layers, because a fork handler can then wait for it. */
static pthread_mutex_t packing_lock = PTHREAD_MUTEX_INITIALIZER;
static void lock_packing(void) { pthread_mutex_lock(&packing_lock); }
static void unlock_packing(void) { pthread_mutex_unlock(&packing_lock); }

__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(lock_packing, unlock_packing, unlock_packing);
}

static const struct packed *find_or_pack(at_layer *layer, struct packing packing, size_t bytes,
                                         pack_function *pack) {
  for (const struct packed *packed = layer->packed; packed; packed = packed->next)
    if (packed->bytes == bytes && !memcmp(&packed->packing, &packing, sizeof packing)) return packed;
  struct packed *packed = malloc(sizeof *packed);
  void *data = packed ? allocate(bytes) : NULL;
  if (!data) {
    free(packed);
    return NULL;
  }
  pack(layer, packing, data);
  *packed = (struct packed){packing, bytes, data, false, layer->packed};
  layer->packed = packed;
  return packed;
}

at_status layer_packed(at_layer *layer, struct packing packing, size_t floats, pack_function *pack,
                       const float **data) {
  const size_t bytes = floats * sizeof(float);
  lock_packing();
  const struct packed *packed = find_or_pack(layer, packing, bytes, pack);
  unlock_packing();
  if (!packed) return out_of_memory(bytes);
  *data = packed->data;
  return AT_OK;
}

at_status plan_use_layer(at_plan *plan, const at_linear_desc *desc, at_layer_kind kind) {
  if (!desc->layer) return invalid("the layer is NULL");
  if (desc->layer->options.kind != kind)
    return invalid("the layer is %s, expected %s", at_layer_op(desc->layer), layer_kind_name(kind));
  plan->layer = desc->layer;
  plan->layer->references++;
  return shape_check(&desc->input, "x");
}

at_status plan_set_layer_operands(at_plan *plan, const at_linear_desc *desc, const at_shape *output) {
  TRY(plan_set_output(plan, output));
  plan_add_input(plan, &desc->input, false);
  if (desc->residual) plan_add_input(plan, output, true);
  return AT_OK;
}
