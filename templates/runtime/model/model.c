/* Runs a whole model. All memory is taken when it is created. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/model/files.h"

struct at_model {
  struct context context;
  struct mapping weights, packed;
  at_layer **layers; /* for each step, or NULL */
  at_plan **plans;
  char *arena, *scratch;
  pthread_mutex_t mutex; /* one run at a time, since they share the arena */
  uint64_t forks; /* when the mutex was made */
};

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

static void free_plans(at_model *model) {
  for (size_t i = 0; model->plans && i < program.info.step_count; i++) {
    at_plan_free(model->plans[i]);
    model->plans[i] = NULL;
  }
}

void at_model_free(at_model *model) {
  if (!model) return;
  free_plans(model);
  for (size_t i = 0; model->layers && i < program.info.step_count; i++) at_layer_free(model->layers[i]);
  unmap_file(&model->weights);
  unmap_file(&model->packed);
  free(model->layers);
  free(model->plans);
  free(model->arena);
  free(model->scratch);
  free(model);
}

static at_status make_layer(const char *weights, at_layer_desc desc, at_layer **layer) {
  at_tensor *const tensors[] = {&desc.weight, &desc.bias, &desc.mean, &desc.var, &desc.weight_scale};
  for (size_t i = 0; i < sizeof tensors / sizeof *tensors; i++)
    if (tensors[i]->data) tensors[i]->data = weights + (uintptr_t)tensors[i]->data;
  return layer_create_in_place(&desc, layer);
}

static at_status make_layers(at_model *model, const char *folder) {
  const size_t count = program.info.step_count;
  if (!program.info.output_count) return invalid("this library has no model; tune it from an ONNX file");
  TRY(at_check_cpu());
  model->context = library_context();
  TRY(map_weights(folder, &model->weights));
  model->layers = calloc(count, sizeof *model->layers);
  model->plans = calloc(count, sizeof *model->plans);
  if (!model->layers || !model->plans) return out_of_memory(count * sizeof(void *));
  for (size_t i = 0; i < count; i++)
    if (program.steps[i].layer) TRY(make_layer(model->weights.data, *program.steps[i].layer, &model->layers[i]));
  return AT_OK;
}

static at_status make_plans(at_model *model) {
  for (size_t i = 0; i < program.info.step_count; i++) {
    const struct step *step = &program.steps[i];
    if (!step->op) continue;
    TRY(plan_create(&model->context, step->op, step->descriptor, &model->plans[i]));
    if (step->layer) ((at_linear_desc *)model->plans[i]->descriptor)->layer = model->layers[i];
    TRY(plan_reshape(model->plans[i], &step->reshape));
  }
  return AT_OK;
}

static void do_nothing(const void *context, size_t task, void *scratch) { (void)context, (void)task, (void)scratch; }

static at_status prepare(at_model *model, const char *folder) {
  TRY(make_layers(model, folder));
  TRY(map_packed(folder, &model->packed, model->layers));
  TRY(make_plans(model));
  size_t scratch_bytes = 0, threads = 1;
  for (size_t i = 0; i < program.info.step_count; i++) {
    if (!model->plans[i]) continue;
    scratch_bytes = max_size(scratch_bytes, plan_scratch_bytes(model->plans[i]));
    threads = max_size(threads, model->plans[i]->threads);
  }
  model->arena = allocate(program.arena_bytes);
  model->scratch = allocate(scratch_bytes);
  if (!model->arena || !model->scratch) return out_of_memory(program.arena_bytes + scratch_bytes);
  /* Start the workers now, so that a run allocates nothing. */
  parallel_for(&(struct team){model->context.pool, threads, model->scratch, 0}, threads, do_nothing, NULL);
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
    TRY(make_plans(model));
    free_plans(model);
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

static size_t port_bytes(const at_port *port) { return shape_elements(&port->shape) * dtype_bytes(port->dtype); }

static bool overlap(const at_port *a, const void *a_data, const at_port *b, const void *b_data) {
  const uintptr_t x = (uintptr_t)a_data, y = (uintptr_t)b_data;
  return port_bytes(a) && port_bytes(b) && x < y + port_bytes(b) && y < x + port_bytes(a);
}

static at_status check_array(const at_port *port, const void *data) {
  if (!data && port_bytes(port)) return invalid("the array for %s is NULL", port->name);
  return (uintptr_t)data % dtype_bytes(port->dtype) ? invalid("the array for %s is misaligned", port->name) : AT_OK;
}

static at_status check_arrays(const void *const *inputs, void *const *outputs) {
  const at_model_info *info = &program.info;
  if (!outputs || (!inputs && info->input_count))
    return invalid("the list of %s is NULL", outputs ? "inputs" : "outputs");
  for (size_t i = 0; i < info->input_count; i++) TRY(check_array(&info->inputs[i], inputs[i]));
  for (size_t i = 0; i < info->output_count; i++) {
    TRY(check_array(&info->outputs[i], outputs[i]));
    bool overlaps = false;
    for (size_t j = 0; j < info->input_count; j++)
      overlaps |= overlap(&info->outputs[i], outputs[i], &info->inputs[j], inputs[j]);
    for (size_t j = 0; j < i; j++) overlaps |= overlap(&info->outputs[i], outputs[i], &info->outputs[j], outputs[j]);
    if (overlaps) return invalid("the array for %s overlaps another", info->outputs[i].name);
  }
  return AT_OK;
}

static char *address(const at_model *model, struct place place, const void *const *inputs, void *const *outputs) {
  if (place.where == INPUT) return (char *)inputs[place.index] + place.offset;
  if (place.where == OUTPUT) return (char *)outputs[place.index] + place.offset;
  return (place.where == ARENA ? model->arena : (char *)model->weights.data) + place.offset;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static at_status run_step(const at_model *model, size_t index, const void *const *inputs, void *const *outputs) {
  const struct step *step = &program.steps[index];
  const at_plan *plan = model->plans[index];
  const void *from[AT_MAX_INPUTS] = {0};
  void *to[MAX_OUTPUTS] = {0};
  for (size_t i = 0; i < step->input_count; i++) from[i] = address(model, step->inputs[i], inputs, outputs);
  for (size_t i = 0; i < step->output_count; i++) to[i] = address(model, step->outputs[i], inputs, outputs);
  if (plan) return plan_compute(plan, from, to, (struct range){0, plan->rows}, model->scratch);
  run_copy(model->context.isa, step->copy, from[0], to[0]);
  return AT_OK;
}

at_status at_model_profile(at_model *model, const void *const *inputs, void *const *outputs, double *seconds) {
  if (!model) return invalid("the model is NULL");
  TRY(check_arrays(inputs, outputs));
  lock_model(model);
  at_status status = AT_OK;
  for (size_t i = 0; i < program.info.step_count && status == AT_OK; i++) {
    const double start = seconds ? now() : 0;
    status = run_step(model, i, inputs, outputs);
    if (seconds) seconds[i] = now() - start;
  }
  pthread_mutex_unlock(&model->mutex);
  return status;
}

at_status at_model_run(at_model *model, const void *const *inputs, void *const *outputs) {
  return at_model_profile(model, inputs, outputs, NULL);
}
