/* Plans an elementwise function, and runs its kernel over the rectangles of a broadcast. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "elementwise/broadcast.h"
#include "elementwise/map.h"

#define KIND_FORMAT "%.100s float32 map"

struct map_plan {
  at_plan base;
  struct broadcast broadcast;
};

struct job {
  const struct map_plan *plan;
  const struct run *run;
  size_t parts;
};

const struct map_kernel *map_function(const char *name) {
  struct signature signature;
  snprintf(signature.kind, sizeof signature.kind, KIND_FORMAT, name);
  return strchr(name, ' ') ? NULL : default_kernel(signature.kind);
}

static void run_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct job *job = context;
  const struct broadcast *b = &job->plan->broadcast;
  const struct variant *variant = job->plan->base.choice.variant;
  const struct map_kernel *kernel = variant->kernel;
  for (struct range left = broadcast_share(b, job->parts, part); left.begin < left.end;) {
    struct rectangle rectangle;
    struct map_input inputs[AT_MAX_INPUTS];
    broadcast_rectangle(b, left, &rectangle);
    for (size_t i = 0; i < b->input_count; i++)
      inputs[i] = (struct map_input){(const float *)job->run->inputs[i] + rectangle.offsets[i], b->strides[1][i]};
    kernel->run(&(struct map_args){
        .rows = rectangle.rows,
        .columns = rectangle.columns,
        .inputs = inputs,
        .scalars = b->scalars,
        .output = (float *)job->run->output + left.begin,
        .output_stride = b->dims[0],
        .stream = variant->stream,
    });
    left.begin += rectangle.rows * rectangle.columns;
  }
}

static void execute(const at_plan *base, const struct run *run) {
  const struct job job = {(const struct map_plan *)base, run, plan_tasks(base)};
  if (job.parts == 1)
    run_part(&job, 0, NULL);
  else
    parallel_for(&run->team, job.parts, run_part, &job);
}

/* Dims count from the last axis. The options say along which axes each input repeats. */
static struct signature signature_of(const at_elementwise_desc *desc, const at_shape *output) {
  struct signature signature = {0};
  snprintf(signature.kind, sizeof signature.kind, KIND_FORMAT, desc->function);
  for (size_t back = 0; back < output->rank; back++) {
    int64_t *dim = &signature.dims[min_size(back, SIGNATURE_DIMS - 1)];
    *dim = (*dim ? *dim : 1) * dim_from_end(output, back);
  }
  char *end = signature.options;
  for (size_t i = 0; i < desc->input_count; i++) {
    uint64_t repeats = 0;
    for (size_t back = 0; back < output->rank; back++)
      repeats |= (uint64_t)(dim_from_end(&desc->inputs[i], back) != dim_from_end(output, back)) << back;
    end += sprintf(end, "%s%" PRIx64, i ? " " : "", repeats);
  }
  return signature;
}

static at_status build_plan(at_plan *base, const void *descriptor) {
  struct map_plan *plan = (struct map_plan *)base;
  const at_elementwise_desc *desc = descriptor;
  if (!desc->function || !desc->inputs) return invalid("the %s NULL", desc->function ? "inputs are" : "function is");
  const struct map_kernel *kernel = map_function(desc->function);
  if (!kernel) return invalid("this library has no function \"%s\"", desc->function);
  if (desc->input_count != kernel->arity)
    return invalid("%s got %zu inputs, expected %zu", desc->function, desc->input_count, kernel->arity);

  at_shape output = {0};
  for (size_t i = 0; i < kernel->arity; i++) {
    TRY(shape_check(&desc->inputs[i], kernel->argument_names[i]));
    if (!shape_broadcast(&output, &desc->inputs[i]))
      return invalid("%s has shape %s, expected one that broadcasts with %s", kernel->argument_names[i],
                     SHAPE_TEXT(&desc->inputs[i]), SHAPE_TEXT(&output));
  }
  TRY(plan_set_output(base, &output));
  broadcast_init(&plan->broadcast, &output, desc->inputs, desc->input_count);
  for (size_t i = 0; i < kernel->arity; i++)
    plan_add_input(base, &desc->inputs[i], shape_elements(&desc->inputs[i]) == plan->broadcast.elements);

  const struct signature signature = signature_of(desc, &output);
  base->execute = execute;
  return plan_choose(base, &signature, NULL, (double)plan->broadcast.elements / build.lanes * kernel->cost);
}

at_status at_elementwise_plan(const at_elementwise_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct map_plan), desc, sizeof *desc, plan);
}
