/* Runs a whole model. All memory is taken when it is created. */
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/model/files.h"

struct at_model {
  struct mapping weights, packed;
  at_layer **layers; /* for each step, or NULL */
  at_plan **plans;
  char *arena, *scratch;
  pthread_mutex_t turn;
  uint64_t forks; /* when `turn` was made */
};

/* A fork may copy a model's turn while it is taken, so the child's first run makes it anew. */
static pthread_mutex_t renewal = PTHREAD_MUTEX_INITIALIZER;
static uint64_t forks;
static void lock_renewal(void) { pthread_mutex_lock(&renewal); }
static void unlock_renewal(void) { pthread_mutex_unlock(&renewal); }
static void count_fork(void) { forks++, unlock_renewal(); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock_renewal, unlock_renewal, count_fork); }

static void make_turn(at_model *model) {
  pthread_mutex_init(&model->turn, NULL);
  model->forks = forks;
}

static void take_turn(at_model *model) {
  lock_renewal();
  if (model->forks != forks) make_turn(model);
  unlock_renewal();
  pthread_mutex_lock(&model->turn);
}

const at_model_info *at_model_describe(void) { return &program.info; }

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

static at_status make_layers(at_model *model, const char *folder) {
  const size_t count = program.info.step_count;
  if (!program.info.output_count) return invalid("this library has no model; tune it from an ONNX file");
  TRY(at_check_cpu());
  TRY(map_weights(folder, &model->weights));
  model->layers = calloc(count, sizeof *model->layers);
  model->plans = calloc(count, sizeof *model->plans);
  if (!model->layers || !model->plans) return out_of_memory(count * sizeof(void *));
  for (size_t i = 0; i < count; i++)
    if (program.steps[i].make_layer) TRY(program.steps[i].make_layer(model->weights.data, &model->layers[i]));
  return AT_OK;
}

static at_status make_plans(at_model *model) {
  for (size_t i = 0; i < program.info.step_count; i++)
    if (program.steps[i].make_plan) TRY(program.steps[i].make_plan(model->layers[i], &model->plans[i]));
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
  parallel_for(&(struct team){threads, model->scratch, 0}, threads, do_nothing, NULL); /* starts the workers */
  return AT_OK;
}

at_status at_model_create(const char *folder, at_model **result) {
  if (!result) return invalid("the place for the model is NULL");
  at_model *model = calloc(1, sizeof *model);
  const at_status status = model ? prepare(model, folder) : out_of_memory(sizeof *model);
  if (status != AT_OK) at_model_free(model);
  *result = status == AT_OK ? model : NULL;
  if (*result) make_turn(model);
  return status;
}

static at_status pack_for(at_model *model, const char *folder, const int *thread_counts, size_t count) {
  TRY(make_layers(model, folder));
  for (size_t i = 0; i < count; i++) {
    TRY(at_set_num_threads(thread_counts[i]));
    TRY(make_plans(model));
    free_plans(model);
  }
  return save_packed(folder, model->layers);
}

at_status at_model_pack(const char *folder, const int *thread_counts, size_t count) {
  if (count && !thread_counts) return invalid("the thread counts are NULL");
  at_model *model = calloc(1, sizeof *model);
  const int before = at_get_num_threads();
  const at_status status = model ? pack_for(model, folder, thread_counts, count) : out_of_memory(sizeof *model);
  at_set_num_threads(before);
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
  if (place.where == INPUT) return (char *)inputs[place.at];
  if (place.where == OUTPUT) return outputs[place.at];
  return (place.where == ARENA ? model->arena : (char *)model->weights.data) + place.at;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

at_status at_model_profile(at_model *model, const void *const *inputs, void *const *outputs, double *seconds) {
  if (!model) return invalid("the model is NULL");
  TRY(check_arrays(inputs, outputs));
  take_turn(model);
  for (size_t i = 0; i < program.info.step_count; i++) {
    const struct step *step = &program.steps[i];
    const double start = seconds ? now() : 0;
    const void *operands[AT_MAX_INPUTS] = {0};
    for (size_t j = 0; j < step->input_count; j++) operands[j] = address(model, step->inputs[j], inputs, outputs);
    char *output = address(model, step->output, inputs, outputs);
    if (step->copy)
      run_copy(step->copy, operands[0], output);
    else
      plan_execute(model->plans[i], operands, output, model->scratch);
    if (seconds) seconds[i] = now() - start;
  }
  pthread_mutex_unlock(&model->turn);
  return AT_OK;
}

at_status at_model_run(at_model *model, const void *const *inputs, void *const *outputs) {
  return at_model_profile(model, inputs, outputs, NULL);
}
