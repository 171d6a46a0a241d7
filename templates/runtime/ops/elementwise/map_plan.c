#include "runtime/ops/elementwise/map_plan.h"

static bool has_gaps(const at_plan *plan) {
  for (size_t i = 0; i < plan->input_count; i++)
    if (plan->inputs[i].strides) return true;
  return plan->outputs[0].strides;
}

static void map_elements(const struct map_plan *plan, const struct run *run, struct range left, void *scratch) {
  const struct broadcast *b = &plan->broadcast;
  const struct map_kernel *kernel = plan->base.choice.variant->kernel;
  while (left.begin < left.end) {
    const size_t end = plan->piece ? min_size(left.end, left.begin + plan->piece) : left.end;
    struct rectangle rectangle;
    broadcast_rectangle(b, (struct range){left.begin, end}, &rectangle);
    if (plan->run_rectangle && has_gaps(&plan->base)) rectangle.rows = 1;
    struct map_input inputs[AT_MAX_INPUTS];
    for (size_t i = 0; i < b->input_count; i++) {
      const bool given = i < plan->base.input_count;
      const char *array = given ? run->inputs[i] : plan->constants[i];
      const size_t element_bytes = given ? plan->base.inputs[i].element_bytes : sizeof(float);
      inputs[i] = (struct map_input){array + rectangle.offsets[i] * element_bytes, b->strides[1][i]};
    }
    const struct map_args args = {
        .rows = rectangle.rows,
        .columns = rectangle.columns,
        .inputs = inputs,
        .scalars = b->scalars,
        .output = (char *)run->outputs[0] + rectangle.offsets[b->input_count] * plan->base.outputs[0].element_bytes,
        .output_stride = b->strides[1][b->input_count],
        .stream = plan->streams && !run->is_band,
        .params = &plan->params,
    };
    if (plan->run_rectangle)
      plan->run_rectangle(plan, &args, scratch);
    else
      kernel->run(&args);
    left.begin += rectangle.rows * rectangle.columns;
  }
}

static struct range elements_of(const at_plan *plan, struct range rows) {
  const size_t columns = dim_from_end(&plan->output_shapes[0], 0);
  return (struct range){rows.begin * columns, rows.end * columns};
}

/* Threads share the broadcast's rows if there are many, and else pieces that end on cache lines. */
static size_t unit_of(const struct map_plan *plan) {
  enum { MANY_ROWS = 16 };
  const struct broadcast *b = &plan->broadcast;
  return b->elements >= MANY_ROWS * plan_tasks(&plan->base) * b->dims[0] ? b->dims[0] : CACHE_LINE;
}

static void map_units(const at_plan *base, const struct run *run, struct range units, void *scratch) {
  const struct map_plan *plan = (const struct map_plan *)base;
  const struct range all = elements_of(base, run->rows);
  const size_t unit = unit_of(plan);
  map_elements(plan, run, (struct range){max_size(units.begin * unit, all.begin), min_size(units.end * unit, all.end)},
               scratch);
}

static at_status run_map(const at_plan *base, const struct run *run) {
  const struct map_plan *plan = (const struct map_plan *)base;
  const struct range all = elements_of(base, run->rows);
  if (base->threads > 1)
    return share_rows(base, run, (struct range){all.begin / unit_of(plan), divide_up(all.end, unit_of(plan))}, map_units);
  map_elements(plan, run, all, run->team.scratch);
  return AT_OK;
}

/* On a short map, finding rectangles takes longer than the kernel. */
static at_status run_one_row(const at_plan *base, const struct run *run) {
  const struct map_plan *plan = (const struct map_plan *)base;
  if (plan->run_rectangle || run->rows.end - run->rows.begin != base->rows) return run_map(base, run);
  struct map_input inputs[AT_MAX_INPUTS];
  for (size_t i = 0; i < base->input_count; i++) inputs[i] = (struct map_input){run->inputs[i], 0};
  ((const struct map_kernel *)base->choice.variant->kernel)
      ->run(&(struct map_args){.rows = 1, .columns = plan->broadcast.elements, .inputs = inputs,
                               .scalars = plan->broadcast.scalars, .output = run->outputs[0], .params = &plan->params});
  return AT_OK;
}

at_status map_plan_choose(struct map_plan *plan, const void *key, size_t cost) {
  at_plan *base = &plan->base;
  const size_t lanes = base->context.isa->lanes;
  /* On wide vectors, a cheap function waits for L2 longer than its instructions take. */
  cost = max_size(cost, lanes * base->outputs[0].element_bytes / 8);
  TRY(plan_choose(base, key, (double)plan->broadcast.elements / lanes * cost));
  base->rows = shape_rows(&base->output_shapes[0]);
  /* Whether streaming pays depends on the size alone, so the default knows better than a neighbour's winner. */
  const struct choice choice =
      base->choice.source == NEAREST ? choose_default(&base->context, base->op, key, 0) : base->choice;
  plan->streams = choice.variant->stream && !plan->piece;
  const struct broadcast *b = &plan->broadcast;
  const bool is_one_row = b->elements == b->dims[0] && b->input_count == base->input_count;
  base->run = is_one_row && base->threads == 1 && !plan->piece && !plan->streams ? run_one_row : run_map;
  return AT_OK;
}
