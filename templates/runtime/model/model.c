/* A model's weights, and the one instance that at_model_run uses. */
#include <stdlib.h>

#include "runtime/model/model.h"

/* fork() may copy a model's mutex while it is locked, so the child's first run makes a new one. */
static pthread_mutex_t renewal = PTHREAD_MUTEX_INITIALIZER;
static uint64_t forks;
static void lock_renewal(void) { pthread_mutex_lock(&renewal); }
static void unlock_renewal(void) { pthread_mutex_unlock(&renewal); }
static void count_fork(void) { forks++, unlock_renewal(); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_renewal, unlock_renewal, count_fork); }

static void make_mutex(at_model *model) {
  pthread_mutex_init(&model->mutex, NULL);
  model->forks = forks;
}

static void lock_model(at_model *model) {
  lock_renewal();
  if (model->forks != forks) make_mutex(model);
  unlock_renewal();
  pthread_mutex_lock(&model->mutex);
}

const at_model_info *at_model_describe(void) { return &program.info; }
uint64_t at_model_identity(void) { return program.identity; }

void at_model_free(at_model *model) {
  if (!model || --model->references) return;
  instance_delete(model->instance);
  for (size_t i = 0; model->layers && i < program.info.step_count; i++) at_layer_free(model->layers[i]);
  unmap_file(&model->weights);
  unmap_file(&model->packed);
  free(model->layers);
  free(model->packings);
  free(model);
}

static at_status make_layer(const char *weights, at_layer_desc desc, at_layer **layer) {
  at_tensor *const tensors[] = {&desc.weight, &desc.bias, &desc.mean, &desc.var, &desc.weight_scale, &desc.weight_zero_point};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    if (tensors[i]->data) tensors[i]->data = weights + (uintptr_t)tensors[i]->data;
  return layer_create_in_place(&desc, layer);
}

static at_status make_layers(at_model *model, const char *folder) {
  const size_t count = program.info.step_count;
  model->references = 1;
  if (!program.info.output_count) return invalid("this library has no model; tune it from an ONNX file");
  TRY(at_check_cpu());
  model->context = library_context();
  TRY(map_weights(folder, &model->weights));
  model->layers = calloc(count, sizeof *model->layers);
  model->packings = calloc(count, sizeof *model->packings);
  if (!model->layers || !model->packings) return out_of_memory(count * sizeof(void *));
  for (size_t i = 0; i < count; i++)
    if (program.steps[i].layer) TRY(make_layer(model->weights.data, *program.steps[i].layer, &model->layers[i]));
  return AT_OK;
}

static at_status make_instance(at_model *model) {
  instance_delete(model->instance);
  TRY(instance_new(model, &model->instance));
  TRY(reshape_as_tuned(model->instance));
  memcpy(model->packings, model->instance->packings, program.info.step_count * sizeof *model->packings);
  return AT_OK;
}

static void do_nothing(const void *context, size_t task, void *scratch) { (void)context, (void)task, (void)scratch; }

static at_status prepare(at_model *model, const char *folder) {
  TRY(make_layers(model, folder));
  TRY(map_packed(folder, &model->packed, model->layers));
  TRY(make_instance(model));
  /* Start the workers now, so that a run allocates nothing. */
  const size_t threads = model->context.threads;
  parallel_for(&(struct team){model->context.pool, threads, (char *)model, 0}, threads, do_nothing, NULL);
  return AT_OK;
}

at_status at_model_create(const char *folder, at_model **result) {
  if (!result) return invalid("the place for the model is NULL");
  at_model *model = calloc(1, sizeof *model);
  const at_status status = model ? prepare(model, folder) : out_of_memory(sizeof *model);
  if (status != AT_OK) at_model_free(model);
  *result = status == AT_OK ? model : NULL;
  if (*result) make_mutex(model);
  return status;
}

static at_status pack_for(at_model *model, const char *folder, const int *thread_counts, size_t count) {
  TRY(make_layers(model, folder));
  for (size_t i = 0; i < count; i++) {
    if (thread_counts[i] < 1) return invalid("the number of threads is %d, expected at least 1", thread_counts[i]);
    model->context.threads = thread_counts[i];
    TRY(make_instance(model));
  }
  return save_packed(folder, model->layers);
}

at_status at_model_pack(const char *folder, const int *thread_counts, size_t count) {
  if (count && !thread_counts) return invalid("the thread counts are NULL");
  at_model *model = calloc(1, sizeof *model);
  const at_status status = model ? pack_for(model, folder, thread_counts, count) : out_of_memory(sizeof *model);
  at_model_free(model);
  return status;
}

at_status at_model_profile(at_model *model, const void *const *inputs, void *const *outputs, double *seconds) {
  if (!model) return invalid("the model is NULL");
  lock_model(model);
  const at_status status = at_instance_profile(model->instance, inputs, outputs, seconds);
  pthread_mutex_unlock(&model->mutex);
  return status;
}

at_status at_model_run(at_model *model, const void *const *inputs, void *const *outputs) {
  return at_model_profile(model, inputs, outputs, NULL);
}
