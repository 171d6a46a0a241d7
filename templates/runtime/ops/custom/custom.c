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
static const struct winner *next_entry(const struct winner *row, const char *kind) {
  while (row->kind && (row->threads != build.threads || strcmp(row->kind, kind))) row++;
  return row->kind ? row : NULL;
}

static at_status refuse(const at_custom_desc *desc, const char *kind, const char *cause) {
  char list[1024] = "";
#define APPEND(...) snprintf(list + strlen(list), sizeof list - strlen(list), __VA_ARGS__)
  for (const struct winner *row = winners; (row = next_entry(row, kind)); row++) {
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

static at_status find_entry(const at_custom_desc *desc, struct signature *signature) {
  const struct winner *found = NULL;
  for (const struct winner *row = winners; (row = next_entry(row, signature->kind)); row++) {
    if (!fits(row->variant.kernel, desc)) continue;
    if (found) return refuse(desc, signature->kind, "has several entries for these shapes, which need `fields`");
    found = row;
  }
  if (!found) return refuse(desc, signature->kind, "was not tuned for these shapes and fields");
  memcpy(signature->dims, found->dims, sizeof signature->dims);
  snprintf(signature->options, sizeof signature->options, "%s", found->options);
  return AT_OK;
}

struct job {
  const struct custom_kernel *kernel;
  const struct run *run;
  size_t calls;
};

static void call_kernel(const void *context, size_t call, void *scratch) {
  (void)scratch;
  const struct job *job = context;
  const struct range part = share_of(job->kernel->parallel_size, job->calls, call);
  job->kernel->run(job->run->inputs, job->run->output, part.begin, part.end);
}

/* However many threads there are now, the kernel gets the ranges on which it was verified. */
static void execute(const at_plan *plan, const struct run *run) {
  const struct variant *variant = plan->choice.variant;
  const struct custom_kernel *kernel = variant->kernel;
  const struct job job = {kernel, run, min_size(variant->chunks, kernel->parallel_size)};
  parallel_for(&run->team, job.calls, call_kernel, &job);
}

static at_status build_plan(at_plan *plan, const void *descriptor) {
  const at_custom_desc *desc = descriptor;
  if (!desc->function || !desc->inputs) return invalid("the %s NULL", desc->function ? "inputs are" : "function is");
  struct signature signature = {0};
  snprintf(signature.kind, sizeof signature.kind, "%.100s custom", desc->function);
  if (!forced_variant) TRY(find_entry(desc, &signature));
  TRY(plan_choose(plan, &signature, NULL, INFINITY));

  const struct custom_kernel *kernel = plan->choice.variant->kernel;
  at_shape shape = shape_of(&kernel->output);
  TRY(plan_set_output(plan, &shape, (at_dtype)kernel->output.dtype));
  for (size_t i = 0; i < kernel->input_count; i++) {
    shape = shape_of(&kernel->inputs[i]);
    plan_add_input(plan, &shape, (at_dtype)kernel->inputs[i].dtype, false);
  }
  plan->execute = execute;
  return AT_OK;
}

at_status at_custom_plan(const at_custom_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(at_plan), desc, sizeof *desc, plan);
}
