/* Runs a plan on any arrays: finds scratch space, and copies what is misaligned or in the output's way. */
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

void plan_execute(const at_plan *plan, const void *const *inputs, void *output, char *memory) {
  const size_t each = private_bytes(plan);
  plan->execute(plan, &(struct run){inputs, output, {plan->threads, memory, each}, memory + each * plan->threads});
}

static at_status execute(const at_plan *plan, const void *const *inputs, void *output) {
  if (scratch.bytes < plan_scratch_bytes(plan)) TRY(grow_scratch(plan_scratch_bytes(plan)));
  plan_execute(plan, inputs, output, scratch.memory);
  return AT_OK;
}

static bool is_aligned(const struct operand *operand, const void *array) {
  return !operand->bytes || !((uintptr_t)array & (operand->element_bytes - 1));
}

static bool is_usable(const at_plan *plan, size_t index, const void *input, const void *output) {
  const struct operand *operand = &plan->inputs[index];
  const uintptr_t in = (uintptr_t)input, out = (uintptr_t)output;
  const bool apart = !operand->bytes || in + operand->bytes <= out || out + plan->output.bytes <= in;
  return is_aligned(operand, input) && (apart || (in == out && operand->may_be_output));
}

bool at_runs_without_copy(const at_plan *plan, const void *const *inputs, const void *output) {
  if (!plan || !inputs) return false;
  if (!plan->output.bytes) return true;
  for (size_t i = 0; i < plan->input_count; i++)
    if (!is_usable(plan, i, inputs[i], output)) return false;
  return is_aligned(&plan->output, output);
}

static at_status execute_on_copies(const at_plan *plan, const void *const *inputs, void *output) {
  const bool output_aligned = is_aligned(&plan->output, output);
  const size_t output_bytes = output_aligned ? 0 : round_up(plan->output.bytes, CACHE_LINE);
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
  if (status == AT_OK && !output_aligned) memcpy(output, copies, plan->output.bytes);
  free(copies);
  return status;
}

at_status at_run(const at_plan *plan, const void *const *inputs, void *output) {
  if (!plan || !inputs) return invalid("the %s is NULL", plan ? "list of inputs" : "plan");
  if (!plan->output.bytes) return AT_OK;
  if (!output) return invalid("the output is NULL");
  for (size_t i = 0; i < plan->input_count; i++)
    if (!inputs[i] && plan->inputs[i].bytes) return invalid("input %zu is NULL", i);
  return at_runs_without_copy(plan, inputs, output) ? execute(plan, inputs, output)
                                                    : execute_on_copies(plan, inputs, output);
}
