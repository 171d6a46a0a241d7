/* numpy.matmul: vectors, matrices, and batches that broadcast. */
#include "kernels/gemm/whole.h"
#include "runtime/ops/gemm/gemm_f32.h"
#include "runtime/ops/gemm/matmul_i8.h"

struct factor {
  size_t input;
  size_t extent; /* its rows if it is A, its columns if it is B */
  bool transposed;
  at_shape batch;
  at_quant quant;
};

struct matmul_plan {
  at_plan base;
  struct blocking blocking;
  struct blocking_i8 blocking_i8;
  struct factor a, b;
  at_shape batch;
  size_t batch_count;
  struct microkernel_args small_args;
  size_t small_height;
};

/* Which of a factor's own matrices goes into the product `index` of the batch. */
static size_t matrix_of(const struct factor *factor, const at_shape *batch, size_t index) {
  size_t matrix = 0, stride = 1;
  for (size_t back = 0; back < factor->batch.rank; back++) {
    const size_t size = dim_from_end(batch, back), own_size = dim_from_end(&factor->batch, back);
    if (own_size > 1) matrix += index % size * stride;
    index /= size;
    stride *= own_size;
  }
  return matrix;
}

/* What a run computes: some rows of the only product, or else some products of the batch. */
struct part {
  const struct matmul_plan *plan;
  const struct run *run;
  struct range members, rows;
};

static bool has_one_product(const struct matmul_plan *plan) { return plan->batch_count == 1 && !plan->a.input; }

static struct part part_of(const struct matmul_plan *plan, const struct run *run) {
  return has_one_product(plan) ? (struct part){plan, run, {0, 1}, run->rows}
                               : (struct part){plan, run, run->rows, {0, plan->a.extent}};
}

static void select_matrices(struct gemm *c, size_t member, const void *context) {
  const struct part *part = context;
  const struct matmul_plan *plan = part->plan;
  const size_t index = part->members.begin + member, m = plan->a.extent, n = plan->b.extent, k = plan->blocking.depth;
  c->a = (const float *)part->run->inputs[plan->a.input] + matrix_of(&plan->a, &plan->batch, index) * m * k +
         part->rows.begin * (plan->a.transposed ? 1 : k);
  c->b = (const float *)part->run->inputs[plan->b.input] + matrix_of(&plan->b, &plan->batch, index) * n * k;
  c->c = (float *)part->run->outputs[0] + (index * m + part->rows.begin) * n;
}

static at_status run_f32(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct part part = part_of(plan, run);
  const size_t m = plan->a.extent, n = plan->b.extent, k = plan->blocking.depth;
  struct gemm first = {
      .blocking = &plan->blocking,
      .rows = part.rows.end - part.rows.begin,
      .locate = plan->a.transposed ? locate_columns : locate_rows,
      .a_stride = plan->a.transposed ? m : k,
      .b_stride = plan->b.transposed ? k : n,
      .b_transposed = plan->b.transposed,
      .c_stride = n,
  };
  select_matrices(&first, 0, &part);
  const struct batch batch = {part.members.end - part.members.begin, select_matrices, &part};
  gemm_compute(&first, batch, &run->team, plan_tasks(base));
  return AT_OK;
}

static void multiply_part(const void *context, size_t member, struct range rows, struct range panels, char *scratch) {
  const struct part *part = context;
  const struct matmul_plan *plan = part->plan;
  const uint8_t *a = part->run->inputs[plan->a.input], *b = part->run->inputs[plan->b.input];
  const size_t index = part->members.begin + member, first = part->rows.begin;
  const size_t m = plan->a.extent, n = plan->b.extent, k = plan->blocking_i8.k;
  const struct matmul_i8 product = {
      .blocking = &plan->blocking_i8,
      .rows = m,
      .a = a + matrix_of(&plan->a, &plan->batch, index) * m * k,
      .b = b + matrix_of(&plan->b, &plan->batch, index) * n * k,
      .a_transposed = plan->a.transposed,
      .b_transposed = plan->b.transposed,
      .b_quant = plan->b.quant,
      .c = (int32_t *)part->run->outputs[0] + index * m * n,
  };
  matmul_i8_compute(&product, (struct range){first + rows.begin, first + rows.end}, panels, scratch);
}

static at_status run_i8(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct blocking_i8 *b = &plan->blocking_i8;
  const struct part part = part_of(plan, run);
  const size_t rows = part.rows.end - part.rows.begin;
  const struct grid grid = {part.members.end - part.members.begin, rows, b->mr, b->panels, b->split, rows > b->columns};
  parallel_grid(&grid, &run->team, plan_tasks(base), multiply_part, &part);
  return AT_OK;
}

static at_status plan_i8(struct matmul_plan *plan, size_t k) {
  at_plan *base = &plan->base;
  const at_quant a = plan->a.quant, b = plan->b.quant;
  TRY(quant_check_bytes(&a, plan->a.input ? "b" : "a"));
  TRY(quant_check_bytes(&b, plan->b.input ? "b" : "a"));
  TRY(check_sum_length(k, quant_reach(&a) * quant_reach(&b)));
  blocking_i8_init(&plan->blocking_i8, base->context.isa, base->choice.variant, plan->a.extent, plan->b.extent, k, a);
  base->scratch_bytes = matmul_i8_scratch_bytes(&plan->blocking_i8);
  base->run = run_i8;
  return AT_OK;
}

enum { SMALL = 64 };

/* For matrices this small, the loops around the micro-kernel would take longer than the multiplies. */
static bool is_small(const struct matmul_plan *plan) {
  const struct blocking *b = &plan->blocking;
  const size_t in_whole_vectors = (b->panels - 1) * b->nr + b->last_kernels->columns;
  return plan->a.extent <= SMALL && b->columns <= SMALL && b->depth <= SMALL && b->columns == in_whole_vectors &&
         !plan->a.transposed && !plan->b.transposed && plan->batch_count == 1;
}

static at_status run_small(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct blocking *b = &plan->blocking;
  const size_t m = run->rows.end - run->rows.begin, n = b->columns, k = b->depth;
  const float *rows[SMALL], *a = (const float *)run->inputs[plan->a.input] + run->rows.begin * k;
  for (size_t row = 0; row < m; row++) rows[row] = a + row * k;
  struct microkernel_args args = plan->small_args;
  args.ahead = (const char *)a;
  for (size_t column = 0; column < n; column += b->nr) {
    const struct microkernels *kernels = column + b->nr < n ? b->kernels : b->last_kernels;
    args.b = (const float *)run->inputs[plan->b.input] + column;
    args.last_lanes = kernels->lanes;
    for (size_t row = 0; row < m; row += plan->small_height) {
      args.a = rows + row;
      args.c = (float *)run->outputs[0] + (run->rows.begin + row) * n + column;
      kernels->with_rows[min_size(plan->small_height, m - row)](&args);
    }
  }
  return AT_OK;
}

static void multiply_whole(const at_plan *base, const struct run *run, struct range members, void *scratch) {
  (void)scratch;
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct whole_product *w = base->choice.variant->kernel;
  const float *a = run->inputs[0], *b = run->inputs[1];
  const bool broadcasts = base->inputs[0].bytes != plan->batch_count * w->m * w->k * sizeof(float) ||
                          base->inputs[1].bytes != plan->batch_count * w->k * w->n * sizeof(float);
  for (size_t i = members.begin; i < members.end; i++)
    w->run(a + (broadcasts ? matrix_of(&plan->a, &plan->batch, i) : i) * w->m * w->k,
           b + (broadcasts ? matrix_of(&plan->b, &plan->batch, i) : i) * w->k * w->n, (float *)run->outputs[0] + i * w->m * w->n);
}

static at_status run_whole(const at_plan *base, const struct run *run) {
  if (base->threads > 1) return share_rows(base, run, run->rows, multiply_whole);
  return multiply_whole(base, run, run->rows, NULL), AT_OK;
}

/* Dispatch takes a size of 0 for one of 1, so an empty product may have got a kernel that is not for it. */
static bool plan_whole(struct matmul_plan *plan, const struct matmul_key *key) {
  at_plan *base = &plan->base;
  if (base->choice.variant->algorithm != ALGORITHM_WHOLE) return false;
  const struct whole_product *w = base->choice.variant->kernel;
  if (w->m != (size_t)key->m || w->n != (size_t)key->n || w->k != (size_t)key->k) {
    base->choice = choose_default(&base->context, base->op, key, 0);
    return false;
  }
  base->rows = plan->batch_count;
  base->threads = max_size(1, min_size(base->threads, plan->batch_count));
  base->run = run_whole;
  if (plan->batch_count == 1) base->direct = w->run;
  return true;
}

static at_shape leading_dims(at_shape shape) {
  shape.rank = shape.rank > 2 ? shape.rank - 2 : 0;
  return shape;
}

/* Restates the product in the form that runs fastest on the same bytes. */
static void simplify(struct matmul_plan *plan, size_t k) {
  if (shape_elements(&plan->b.batch) == 1 && !plan->a.transposed) {
    /* One B for all: the batch is only more rows. */
    plan->a.extent *= plan->batch_count;
    plan->batch_count = 1;
  }
  if (plan->b.extent == 1 && plan->a.extent > 1) {
    /* A single column would use one lane of each vector; its transpose uses all. */
    const struct factor matrix = plan->a;
    plan->a = plan->b;
    plan->b = matrix;
    plan->b.transposed = !matrix.transposed && k > 1;
  }
}

static at_status plan_matmul(at_plan *base, const void *descriptor) {
  struct matmul_plan *plan = (struct matmul_plan *)base;
  const at_matmul_desc *desc = descriptor;
  const at_shape *a = &desc->a, *b = &desc->b;
  TRY(shape_check(a, "a"));
  TRY(shape_check(b, "b"));
  const bool integers = is_byte(desc->a_dtype) && is_byte(desc->b_dtype);
  if (!integers && (desc->a_dtype != AT_FLOAT32 || desc->b_dtype != AT_FLOAT32))
    return invalid("a and b have dtypes %s and %s, expected float32 for both, or int8 or uint8 for both",
                   dtype_name(desc->a_dtype), dtype_name(desc->b_dtype));
  if (!a->rank || !b->rank) return invalid("%s has shape (), expected at least one dimension", a->rank ? "b" : "a");
  const size_t m = dim_from_end(a, 1), k = dim_from_end(a, 0), n = b->rank > 1 ? dim_from_end(b, 0) : 1;
  if ((size_t)dim_from_end(b, b->rank > 1) != k)
    return invalid("b has shape %s, expected %zu rows to match a, whose shape is %s", SHAPE_TEXT(b), k, SHAPE_TEXT(a));

  plan->a = (struct factor){
      0, m, desc->transpose_a && m > 1 && k > 1, leading_dims(*a), {desc->a_dtype, 1, desc->a_zero_point}};
  plan->b = (struct factor){
      1, n, desc->transpose_b && n > 1 && k > 1, leading_dims(*b), {desc->b_dtype, 1, desc->b_zero_point}};
  plan->batch = plan->a.batch;
  if (!shape_broadcast(&plan->batch, &plan->b.batch))
    return invalid("b has shape %s, expected a batch that broadcasts with that of a, whose shape is %s", SHAPE_TEXT(b),
                   SHAPE_TEXT(a));
  at_shape output = plan->batch;
  if (a->rank > 1) output.dims[output.rank++] = m;
  if (b->rank > 1) output.dims[output.rank++] = n;
  TRY(plan_add_output(base, &output, integers ? AT_INT32 : AT_FLOAT32));
  TRY(plan_add_input(base, a, desc->a_dtype, false));
  TRY(plan_add_input(base, b, desc->b_dtype, false));
  plan->batch_count = shape_elements(&plan->batch);

  const struct matmul_key key = {
      .m = m,
      .n = n,
      .k = k,
      .batch = plan->batch_count,
      .transpose_a = plan->a.transposed,
      .transpose_b = plan->b.transposed,
      .dtype = desc->a_dtype,
      .other_dtype = desc->b_dtype,
      .out_dtype = base->outputs[0].dtype,
  };
  const double work = plan->batch_count * gemm_work(base->context.isa, n > 1 ? m : 1, n > 1 ? n : m, k);
  TRY(plan_choose(base, &key, work));
  if (plan_whole(plan, &key)) return AT_OK;
  simplify(plan, k);
  base->rows = has_one_product(plan) ? plan->a.extent : plan->batch_count;
  if (integers) return plan_i8(plan, k);
  blocking_init(&plan->blocking, base->context.isa, base->choice.variant, plan->a.extent, plan->b.extent, 1, k,
                (plan->a.transposed ? COPIES_A : 0) | (plan->b.transposed ? MUST_PACK_B : MAY_PACK_B));
  base->scratch_bytes = is_small(plan) ? 0 : plan->blocking.scratch_bytes;
  base->run = is_small(plan) ? run_small : run_f32;
  plan->small_height = even_block(plan->a.extent, plan->blocking.mr);
  plan->small_args = (struct microkernel_args){
      .taps = 1, .depth = k, .b_stride = plan->b.extent, .bias = no_bias, .c_stride = plan->b.extent};
  return AT_OK;
}

const struct planner matmul_planner = {sizeof(struct matmul_plan), plan_matmul};
