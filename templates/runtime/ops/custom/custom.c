/* Plans a user's own op. Each entry of the workload has a kernel of its own, and no other shape has any. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kernels/custom/kernel.h"
#include "runtime/core/plan.h"

static at_shape shape_of(const struct custom_array *array) {
  at_shape shape = {.rank = array->rank};
  memcpy(shape.dims, array->dims, array->rank * sizeof *array->dims);
  return shape;
}

/* Whether each of the wanted words is among the others. */
static bool has_words(const char *words, const char *wanted) {
  for (size_t length; *(wanted += strspn(wanted, " ")); wanted += length) {
    length = strcspn(wanted, " ");
    const char *word = words;
    while (*word && (strcspn(word, " ") != length || strncmp(word, wanted, length))) {
      word += strcspn(word, " ");
      word += *word == ' ';
    }
    if (!*word) return false;
  }
  return true;
}

static bool fits(const struct custom_kernel *kernel, const at_custom_desc *desc) {
  if (desc->input_count != kernel->input_count) return false;
  for (size_t i = 0; i < kernel->input_count; i++) {
    const struct custom_array *input = &kernel->inputs[i];
    if (desc->inputs[i].rank != input->rank) return false;
    if (memcmp(desc->inputs[i].dims, input->dims, input->rank * sizeof *input->dims)) return false;
  }
  return !desc->fields || has_words(kernel->fields, desc->fields);
}

/* Every entry has a winner for every tuned count of threads, so those of one count list them all. */
static const struct dispatch_row *next_entry(const at_plan *plan, const struct dispatch_row *before) {
  const struct isa *isa = plan->context.isa;
  const char *function = ((const at_custom_desc *)plan->descriptor)->function;
  for (const struct dispatch_row *row = before ? before + 1 : isa->tables[plan->op->index].winners; row->threads; row++)
    if (row->threads == (size_t)isa->threads && !strcmp(((const struct custom_key *)row->key)->function, function))
      return row;
  return NULL;
}

static at_status refuse(const at_plan *plan, const char *cause) {
  const at_custom_desc *desc = plan->descriptor;
  char list[1024] = "";
#define APPEND(...) snprintf(list + strlen(list), sizeof list - strlen(list), __VA_ARGS__)
  for (const struct dispatch_row *row = NULL; (row = next_entry(plan, row));) {
    const struct custom_kernel *kernel = row->variant.kernel;
    if (*list) APPEND("; ");
    for (size_t i = 0; i < kernel->input_count; i++) {
      const at_shape shape = shape_of(&kernel->inputs[i]);
      APPEND("%s ", SHAPE_TEXT(&shape));
    }
    APPEND("with \"%s\"", kernel->fields);
  }
#undef APPEND
  if (!*list) return invalid("this library has no op \"%s\"", desc->function);
  return invalid("%s %s; it has %s", desc->function, cause, list);
}

static at_status find_entry(const at_plan *plan, struct custom_key *key) {
  const struct dispatch_row *found = NULL;
  for (const struct dispatch_row *row = NULL; (row = next_entry(plan, row));) {
    if (!fits(row->variant.kernel, plan->descriptor)) continue;
    if (found) return refuse(plan, "has several entries for these shapes, which need `fields`");
    found = row;
  }
  if (!found) return refuse(plan, "was not tuned for these shapes and fields");
  *key = *(const struct custom_key *)found->key;
  return AT_OK;
}

struct job {
  const struct custom_kernel *kernel;
  const struct run *run;
  size_t calls;
};

static void call_kernel(const void *context, size_t call, void *scratch) {
  const struct job *job = context;
  const struct range part = share_of(job->kernel->parallel_size, job->calls, call);
  job->kernel->run(job->run->inputs, job->run->outputs[0], part.begin, part.end, scratch);
}

/* However many threads there are now, the kernel gets the ranges on which it was verified. */
static at_status run_custom(const at_plan *plan, const struct run *run) {
  const struct variant *variant = plan->choice.variant;
  const struct custom_kernel *kernel = variant->kernel;
  const struct job job = {kernel, run, min_size(variant->chunks, kernel->parallel_size)};
  parallel_for(&run->team, job.calls, call_kernel, &job);
  return AT_OK;
}

static at_status plan_custom(at_plan *plan, const void *descriptor) {
  const at_custom_desc *desc = descriptor;
  if (!desc->function || !desc->inputs) return invalid("the %s NULL", desc->function ? "inputs are" : "function is");
  struct custom_key key = {0};
  if (!plan->reshape->variant) TRY(find_entry(plan, &key));
  TRY(plan_choose(plan, &key, INFINITY));

  const struct custom_kernel *kernel = plan->choice.variant->kernel;
  at_shape shape = shape_of(&kernel->output);
  TRY(plan_add_output(plan, &shape, (at_dtype)kernel->output.dtype));
  for (size_t i = 0; i < kernel->input_count; i++) {
    shape = shape_of(&kernel->inputs[i]);
    TRY(plan_add_input(plan, &shape, (at_dtype)kernel->inputs[i].dtype, false));
  }
  plan->rows = 1; /* the ranges of a user's kernel need not be parts of its output */
  plan->scratch_bytes = kernel->scratch_bytes;
  plan->run = run_custom;
  return AT_OK;
}

const struct planner custom_planner = {sizeof(at_plan), plan_custom};
