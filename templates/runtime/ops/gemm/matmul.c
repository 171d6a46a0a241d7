/* numpy.matmul: vectors, matrices, and batches that broadcast. */
#include <stdio.h>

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
  struct integer_blocking integer_blocking;
  struct factor a, b;
  at_shape batch;
  size_t batch_count;
  struct tile_args small_args;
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

static void select_matrices(struct contraction *c, size_t index, const void *context) {
  const struct matmul_plan *plan = context;
  c->a += matrix_of(&plan->a, &plan->batch, index) * plan->a.extent * plan->blocking.depth;
  c->b += matrix_of(&plan->b, &plan->batch, index) * plan->b.extent * plan->blocking.depth;
  c->c += index * plan->a.extent * plan->b.extent;
}

static void execute(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const size_t m = plan->a.extent, n = plan->b.extent, k = plan->blocking.depth;
  const struct contraction first = {
      .blocking = &plan->blocking,
      .rows = m,
      .locate = plan->a.transposed ? locate_columns : locate_rows,
      .a = run->inputs[plan->a.input],
      .a_stride = plan->a.transposed ? m : k,
      .b = run->inputs[plan->b.input],
      .b_stride = plan->b.transposed ? k : n,
      .b_transposed = plan->b.transposed,
      .c = run->output,
      .c_stride = n,
  };
  contract(&first, (struct batch){plan->batch_count, select_matrices, plan}, &run->team, plan_tasks(base));
}

struct integer_job {
  const struct matmul_plan *plan;
  const struct run *run;
};

static void multiply_part(const void *context, size_t index, struct range rows, struct range panels, char *scratch) {
  const struct integer_job *job = context;
  const struct matmul_plan *plan = job->plan;
  const uint8_t *a = job->run->inputs[plan->a.input], *b = job->run->inputs[plan->b.input];
  const size_t m = plan->a.extent, n = plan->b.extent, k = plan->integer_blocking.terms;
  const struct integer_product product = {
      .blocking = &plan->integer_blocking,
      .rows = m,
      .a = a + matrix_of(&plan->a, &plan->batch, index) * m * k,
      .b = b + matrix_of(&plan->b, &plan->batch, index) * n * k,
      .a_transposed = plan->a.transposed,
      .b_transposed = plan->b.transposed,
      .b_quant = plan->b.quant,
      .c = (int32_t *)job->run->output + index * m * n,
  };
  multiply_integers(&product, rows, panels, scratch);
}

static void execute_integers(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct integer_blocking *b = &plan->integer_blocking;
  const struct grid grid = {plan->batch_count, plan->a.extent, b->mr, b->panels, b->split, plan->a.extent > b->columns};
  for_each_part(&grid, &run->team, plan_tasks(base), multiply_part, &(struct integer_job){plan, run});
}

static at_status finish_integers(struct matmul_plan *plan, const struct signature *signature, size_t k, double work) {
  at_plan *base = &plan->base;
  const at_quant a = plan->a.quant, b = plan->b.quant;
  TRY(quant_check_bytes(&a, plan->a.input ? "b" : "a"));
  TRY(quant_check_bytes(&b, plan->b.input ? "b" : "a"));
  TRY(check_sum_length(k, quant_reach(&a) * quant_reach(&b)));
  TRY(plan_choose(base, signature, NULL, work));
  integer_blocking_init(&plan->integer_blocking, base->choice.variant, plan->a.extent, plan->b.extent, k, a);
  base->scratch_bytes = product_scratch_bytes(&plan->integer_blocking);
  base->execute = execute_integers;
  return AT_OK;
}

enum { SMALL = 64 };

/* For matrices this small, the loops of a contraction would take longer than its multiplies. */
static bool is_small(const struct matmul_plan *plan) {
  const struct blocking *b = &plan->blocking;
  const size_t in_whole_vectors = (b->panels - 1) * b->nr + b->last_tiles->columns;
  return plan->a.extent <= SMALL && b->columns <= SMALL && b->depth <= SMALL && b->columns == in_whole_vectors &&
         !plan->a.transposed && !plan->b.transposed && plan->batch_count == 1;
}

static void execute_small(const at_plan *base, const struct run *run) {
  const struct matmul_plan *plan = (const struct matmul_plan *)base;
  const struct blocking *b = &plan->blocking;
  const size_t m = plan->a.extent, n = b->columns, k = b->depth;
  const float *rows[SMALL], *a = run->inputs[plan->a.input];
  for (size_t row = 0; row < m; row++) rows[row] = a + row * k;
  struct tile_args args = plan->small_args;
  args.ahead = (const char *)a;
  for (size_t column = 0; column < n; column += b->nr) {
    const struct gemm_tiles *tiles = column + b->nr < n ? b->tiles : b->last_tiles;
    args.b = (const float *)run->inputs[plan->b.input] + column;
    args.last_lanes = tiles->lanes;
    for (size_t row = 0; row < m; row += plan->small_height) {
      args.a = rows + row;
      args.c = (float *)run->output + row * n + column;
      tiles->with_rows[min_size(plan->small_height, m - row)](&args);
    }
  }
}

/* A tile that won on a narrow matrix starves on a wider one, and vectors that are half empty are slow. */
static bool suits_width(const struct variant *variant, const void *plan) {
  const struct gemm_tiles *tiles = variant->kernel;
  const size_t n = ((const struct matmul_plan *)plan)->b.extent;
  const bool swapped = ((const struct matmul_plan *)plan)->b.input == 0;
  return tiles->columns >= min_size(n, 2 * build.lanes) &&
         (tiles->lanes < 2 * n || tiles->lanes == 4 || n <= 1 || swapped);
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

static at_status build_plan(at_plan *base, const void *descriptor) {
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
  TRY(plan_set_output(base, &output, integers ? AT_INT32 : AT_FLOAT32));
  plan_add_input(base, a, desc->a_dtype, false);
  plan_add_input(base, b, desc->b_dtype, false);
  plan->batch_count = shape_elements(&plan->batch);

  struct signature signature = {.dims = {m, n, k, plan->batch_count}};
  char storage[16];
  snprintf(storage, sizeof storage, "%c%c %s", "nt"[plan->a.transposed], "nt"[plan->b.transposed],
           dtype_name(desc->b_dtype));
  name_kind(&signature, base, "matmul", storage);
  simplify(plan, k);
  const double work = plan->batch_count * contraction_work(plan->a.extent, plan->b.extent, k);
  if (integers) return finish_integers(plan, &signature, k, work);
  TRY(plan_choose(base, &signature, suits_width, work));
  blocking_init(&plan->blocking, base->choice.variant, plan->a.extent, plan->b.extent, 1, k,
                (plan->a.transposed ? COPIES_A : 0) | (plan->b.transposed ? MUST_PACK_B : MAY_PACK_B));
  base->scratch_bytes = plan->blocking.scratch_bytes;
  base->execute = is_small(plan) ? execute_small : execute;
  plan->small_height = even_block(plan->a.extent, plan->blocking.mr);
  plan->small_args = (struct tile_args){
      .taps = 1, .depth = k, .b_stride = plan->b.extent, .bias = no_bias, .c_stride = plan->b.extent};
  return AT_OK;
}

at_status at_matmul_plan(const at_matmul_desc *desc, at_plan **plan) {
  return plan_create(build_plan, sizeof(struct matmul_plan), desc, sizeof *desc, plan);
}
