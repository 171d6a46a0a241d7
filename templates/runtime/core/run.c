/* Runs a plan. The public call takes any arrays, so it copies those that are misaligned or overlap the output. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/core/plan.h"

/* Each calling thread keeps the largest space that it has needed, so later runs allocate nothing. */
static _Thread_local struct {
  char *memory;
  size_t bytes;
} scratch;

static pthread_key_t scratch_owner;

__attribute__((constructor)) static void free_scratch_with_its_thread(void) {
  pthread_key_create(&scratch_owner, free);
}

static at_status grow_scratch(size_t bytes) {
  char *memory = allocate(bytes);
  if (!memory) return out_of_memory(bytes);
  free(scratch.memory);
  pthread_setspecific(scratch_owner, memory);
  scratch.memory = memory;
  scratch.bytes = bytes;
  return AT_OK;
}

/* Whole pages keep one thread's hardware prefetcher out of its neighbour's space. */
static size_t private_bytes(const at_plan *plan) { return round_up(plan->scratch_bytes, 4096); }

size_t plan_scratch_bytes(const at_plan *plan) {
  return private_bytes(plan) * plan->threads + plan->shared_bytes + CACHE_LINE;
}

static inline at_status compute(const at_plan *plan, const void *const *inputs, void *const *outputs, size_t first_row,
                                size_t end_row, char *memory, bool is_band) {
  const size_t each = private_bytes(plan);
  const struct team team = {plan->context.pool, plan->threads, memory, each};
  return plan->run(plan, &(struct run){inputs, outputs, {first_row, end_row}, team, memory + each * plan->threads, is_band});
}

/* NULL if memory is short. Finding a thread's own variable takes a call, which small plans are spared. */
static inline char *thread_scratch(const at_plan *plan) {
  static _Alignas(CACHE_LINE) char none[CACHE_LINE];
  if (!plan->scratch_bytes && !plan->shared_bytes) return none;
  const size_t bytes = plan_scratch_bytes(plan);
  return scratch.bytes >= bytes || grow_scratch(bytes) == AT_OK ? scratch.memory : NULL;
}

at_status plan_compute(const at_plan *plan, const void *const *inputs, void *const *outputs, struct range rows,
                       char *memory) {
  if (!plan->run) return invalid("the plan has no shapes");
  if (rows.begin >= rows.end || !plan->outputs[0].bytes) return AT_OK;
  if (!memory && !(memory = thread_scratch(plan))) return AT_OUT_OF_MEMORY;
  return compute(plan, inputs, outputs, rows.begin, rows.end, memory, false);
}

void plan_compute_band(const at_plan *plan, const void *const *inputs, void *output, struct range rows, char *memory) {
  compute(plan, inputs, (void *const[MAX_OUTPUTS]){output}, rows.begin, rows.end, memory, true);
}

struct rows_job {
  const at_plan *plan;
  const struct run *run;
  rows_function *compute;
  struct range rows;
  size_t tasks;
};

static void compute_share(const void *context, size_t task, void *memory) {
  const struct rows_job *job = context;
  const struct range share = share_of(job->rows.end - job->rows.begin, job->tasks, task);
  job->compute(job->plan, job->run, (struct range){job->rows.begin + share.begin, job->rows.begin + share.end}, memory);
}

at_status share_rows(const at_plan *plan, const struct run *run, struct range rows, rows_function *compute) {
  const struct rows_job job = {plan, run, compute, rows, min_size(plan_tasks(plan), rows.end - rows.begin)};
  parallel_for(&run->team, job.tasks, compute_share, &job);
  return AT_OK;
}

static inline at_status execute(const at_plan *plan, const void *const *inputs, void *output) {
  char *memory = thread_scratch(plan);
  return memory ? compute(plan, inputs, (void *const[MAX_OUTPUTS]){output}, 0, plan->rows, memory, false) : AT_OUT_OF_MEMORY;
}

static bool is_aligned(const struct operand *operand, const void *array) {
  return !operand->bytes || !((uintptr_t)array & (operand->element_bytes - 1));
}

static bool is_usable(const at_plan *plan, size_t index, const void *input, const void *output) {
  const struct operand *operand = &plan->inputs[index];
  const uintptr_t in = (uintptr_t)input, out = (uintptr_t)output;
  const bool apart = !operand->bytes || in + operand->bytes <= out || out + plan->outputs[0].bytes <= in;
  return is_aligned(operand, input) && (apart || (in == out && operand->may_be_output));
}

bool at_runs_without_copy(const at_plan *plan, const void *const *inputs, const void *output) {
  if (!plan || !inputs) return false;
  if (!plan->outputs[0].bytes) return true;
  for (size_t i = 0; i < plan->input_count; i++)
    if (!is_usable(plan, i, inputs[i], output)) return false;
  return is_aligned(&plan->outputs[0], output);
}

__attribute__((noinline)) static at_status execute_on_copies(const at_plan *plan, const void *const *inputs, void *output) {
  const bool output_aligned = is_aligned(&plan->outputs[0], output);
  const size_t output_bytes = output_aligned ? 0 : round_up(plan->outputs[0].bytes, CACHE_LINE);
  size_t bytes = output_bytes;
  for (size_t i = 0; i < plan->input_count; i++)
    if (!is_usable(plan, i, inputs[i], output)) bytes += round_up(plan->inputs[i].bytes, CACHE_LINE);
  char *copies = allocate(bytes);
  if (!copies) return out_of_memory(bytes);

  const void *usable[AT_MAX_INPUTS];
  char *next = copies + output_bytes;
  for (size_t i = 0; i < plan->input_count; i++) {
    usable[i] = inputs[i];
    if (is_usable(plan, i, inputs[i], output)) continue;
    usable[i] = memcpy(next, inputs[i], plan->inputs[i].bytes);
    next += round_up(plan->inputs[i].bytes, CACHE_LINE);
  }
  const at_status status = execute(plan, usable, output_aligned ? output : copies);
  if (status == AT_OK && !output_aligned) memcpy(output, copies, plan->outputs[0].bytes);
  free(copies);
  return status;
}

__attribute__((noinline)) static at_status check_and_run(const at_plan *plan, const void *const *inputs, void *output) {
  if (!plan || !inputs) return invalid("the %s is NULL", plan ? "list of inputs" : "plan");
  if (!plan->outputs[0].bytes) return AT_OK;
  if (!output) return invalid("the output is NULL");
  for (size_t i = 0; i < plan->input_count; i++)
    if (!inputs[i] && plan->inputs[i].bytes) return invalid("input %zu is NULL", i);
  return at_runs_without_copy(plan, inputs, output) ? execute(plan, inputs, output)
                                                    : execute_on_copies(plan, inputs, output);
}

static inline bool is_apart(uintptr_t input, size_t input_bytes, uintptr_t output, size_t output_bytes) {
  return output - input + output_bytes - 1 >= input_bytes + output_bytes - 1;
}

/* A small product takes a few nanoseconds, so its usual call has few tests and no stack frame. */
at_status at_run(const at_plan *plan, const void *const *inputs, void *output) {
  if (__builtin_expect(plan && inputs && plan->direct, 1)) {
    const uintptr_t a = (uintptr_t)inputs[0], b = (uintptr_t)inputs[1], c = (uintptr_t)output;
    const size_t bytes = plan->outputs[0].bytes;
    if (__builtin_expect(a && b && c && !((a | b | c) % sizeof(float)) && is_apart(a, plan->inputs[0].bytes, c, bytes) &&
                         is_apart(b, plan->inputs[1].bytes, c, bytes), 1))
      return plan->direct(inputs[0], inputs[1], output);
  }
  return check_and_run(plan, inputs, output);
}
