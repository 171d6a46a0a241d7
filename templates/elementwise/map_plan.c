#include "elementwise/map_plan.h"

enum { FLOATS_IN_L1 = 2048 };

struct job {
  const struct map_plan *plan;
  const struct run *run;
  size_t parts;
};

static void run_part(const void *context, size_t part, void *scratch) {
  (void)scratch;
  const struct job *job = context;
  const struct map_plan *plan = job->plan;
  const struct broadcast *b = &plan->broadcast;
  const struct variant *variant = plan->base.choice.variant;
  const struct map_kernel *kernel = variant->kernel;
  for (struct range left = broadcast_share(b, job->parts, part); left.begin < left.end;) {
    const size_t end = plan->activation ? min_size(left.end, left.begin + FLOATS_IN_L1) : left.end;
    struct rectangle rectangle;
    broadcast_rectangle(b, (struct range){left.begin, end}, &rectangle);
    struct map_input inputs[AT_MAX_INPUTS];
    for (size_t i = 0; i < b->input_count; i++) {
      const float *array = i < plan->base.input_count ? job->run->inputs[i] : plan->constants[i];
      inputs[i] = (struct map_input){array + rectangle.offsets[i], b->strides[1][i]};
    }
    float *output = (float *)job->run->output + left.begin;
    kernel->run(&(struct map_args){
        .rows = rectangle.rows,
        .columns = rectangle.columns,
        .inputs = inputs,
        .scalars = b->scalars,
        .output = output,
        .output_stride = b->dims[0],
        .stream = variant->stream && !plan->activation,
    });
    const size_t done = rectangle.rows * rectangle.columns;
    if (plan->activation) activation_apply(plan->activation, output, 1, done, done);
    left.begin += done;
  }
}

static void execute(const at_plan *base, const struct run *run) {
  const struct job job = {(const struct map_plan *)base, run, plan_tasks(base)};
  if (job.parts == 1)
    run_part(&job, 0, NULL);
  else
    parallel_for(&run->team, job.parts, run_part, &job);
}

at_status map_plan_choose(struct map_plan *plan, const struct signature *signature) {
  const struct map_kernel *kernel = default_kernel(signature->kind);
  const size_t cost = kernel->cost + (plan->activation ? plan->activation->function->cost : 0);
  plan->base.execute = execute;
  return plan_choose(&plan->base, signature, NULL, (double)plan->broadcast.elements / build.lanes * cost);
}
