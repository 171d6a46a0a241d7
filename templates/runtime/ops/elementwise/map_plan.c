#include "runtime/ops/elementwise/map_plan.h"

struct job {
  const struct map_plan *plan;
  const struct run *run;
  size_t parts;
};

static void run_part(const void *context, size_t part, void *scratch) {
  const struct job *job = context;
  const struct map_plan *plan = job->plan;
  const struct broadcast *b = &plan->broadcast;
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  for (struct range left = broadcast_share(b, job->parts, part); left.begin < left.end;) {
    const size_t end = plan->piece ? min_size(left.end, left.begin + plan->piece) : left.end;
    struct rectangle rectangle;
    broadcast_rectangle(b, (struct range){left.begin, end}, &rectangle);
    struct map_input inputs[AT_MAX_INPUTS];
    for (size_t i = 0; i < b->input_count; i++) {
      const bool given = i < plan->base.input_count;
      const char *array = given ? job->run->inputs[i] : plan->constants[i];
      const size_t element_bytes = given ? plan->base.inputs[i].element_bytes : sizeof(float);
      inputs[i] = (struct map_input){array + rectangle.offsets[i] * element_bytes, b->strides[1][i]};
    }
    const struct map_args args = {
        .rows = rectangle.rows,
        .columns = rectangle.columns,
        .inputs = inputs,
        .scalars = b->scalars,
        .output = (char *)job->run->output + left.begin * plan->base.output.element_bytes,
        .output_stride = b->dims[0],
        .stream = plan->streams,
        .terms = &plan->terms,
    };
    if (plan->run_rectangle)
      plan->run_rectangle(plan, &args, scratch);
    else
      kernel->run(&args);
    left.begin += rectangle.rows * rectangle.columns;
  }
}

static void execute(const at_plan *base, const struct run *run) {
  const struct job job = {(const struct map_plan *)base, run, plan_tasks(base)};
  if (job.parts == 1)
    run_part(&job, 0, run->team.scratch);
  else
    parallel_for(&run->team, job.parts, run_part, &job);
}

at_status map_plan_choose(struct map_plan *plan, const struct signature *signature) {
  const struct map_kernel *kernel = default_kernel(signature->kind);
  /* On wide vectors, a cheap function waits for L2 longer than its instructions take. */
  const size_t cache_cost = build.lanes * dtype_bytes(plan->base.output.dtype) / 8;
  const size_t cost = max_size(kernel->cost + plan->further_cost, cache_cost);
  plan->base.execute = execute;
  TRY(plan_choose(&plan->base, signature, NULL, (double)plan->broadcast.elements / build.lanes * cost));
  /* Whether to stream turns on the size alone, so a neighbour's winner does not say. */
  const struct choice choice = plan->base.choice.borrowed ? choose_default(signature, NULL, NULL) : plan->base.choice;
  plan->streams = choice.variant->stream && !plan->piece;
  return AT_OK;
}
