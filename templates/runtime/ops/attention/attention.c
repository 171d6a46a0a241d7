/* Plans attention. */
#include "runtime/ops/attention/attention.h"

#include <inttypes.h>
#include <math.h>

static const char *const names[] = {"q", "k", "v", "mask"};

static at_status check_shapes(const at_attention_desc *desc) {
  const at_shape *shapes[] = {&desc->q, &desc->k, &desc->v}, *mask = &desc->mask;
  for (size_t i = 0; i < MASK; i++) {
    TRY(shape_check(shapes[i], names[i]));
    if (shapes[i]->rank != 4)
      return invalid("%s has shape %s, expected (batch, heads, length, depth)", names[i], SHAPE_TEXT(shapes[i]));
  }
  const int64_t *q = desc->q.dims, *k = desc->k.dims, *v = desc->v.dims;
  if (k[0] != q[0] || k[3] != q[3] || (k[1] ? q[1] % k[1] : q[1]))
    return invalid("k has shape %s, expected the batch and the depth of q, whose shape is %s, and a divisor of its heads",
                   SHAPE_TEXT(&desc->k), SHAPE_TEXT(&desc->q));
  if (memcmp(k, v, 3 * sizeof *k))
    return invalid("v has shape %s, expected the batch, heads and length of k, whose shape is %s", SHAPE_TEXT(&desc->v),
                   SHAPE_TEXT(&desc->k));
  const at_shape scores = {4, {q[0], q[1], q[2], k[2]}};
  at_shape widened = scores;
  TRY(shape_check(mask, "mask"));
  if (!shape_broadcast(&widened, mask) || !dims_equal(dims_of(&widened), dims_of(&scores)))
    return invalid("mask has shape %s, expected one that broadcasts to %s", SHAPE_TEXT(mask), SHAPE_TEXT(&scores));
  if (mask->rank && desc->mask_dtype != AT_FLOAT32 && desc->mask_dtype != AT_BOOL)
    return invalid("mask has dtype %s, expected float32 or bool", dtype_name(desc->mask_dtype));
  if (desc->precision != AT_PRECISION_FLOAT32 && desc->precision != AT_PRECISION_INT16) return invalid("precision must be float32 or int16");
  if (desc->has_scale && !isfinite((float)desc->scale)) return invalid("scale is %g, expected a finite number", desc->scale);
  return (size_t)desc->empty_rows > AT_EMPTY_UNIFORM ? invalid("empty_rows is %d, which is unknown", desc->empty_rows) : AT_OK;
}

/* `given` has the strides of the last four axes but one. Without them, the operand says. */
static at_status set_strides(size_t strides[3], struct operand *operand, const at_shape *shape, const int64_t *given) {
  size_t span = dim_from_end(shape, 0), dense = span;
  for (size_t back = 1; back < 4; dense *= dim_from_end(shape, back++)) {
    const int64_t size = dim_from_end(shape, back);
    const int64_t stride = size <= 1          ? 0
                           : given            ? given[3 - back]
                           : operand->strides ? operand->strides[shape->rank - 1 - back]
                                              : (int64_t)dense;
    if (stride < 0 || (double)stride * size > 0x1p56) return invalid("a stride is %" PRId64 ", which is negative or too large", stride);
    strides[3 - back] = stride;
    span += (size - 1) * stride;
  }
  if (given && operand->bytes) operand->bytes = span * operand->element_bytes;
  return AT_OK;
}

static at_status add_operands(struct attention_plan *plan, const at_attention_desc *desc) {
  at_plan *base = &plan->base;
  const at_shape *shapes[] = {&desc->q, &desc->k, &desc->v, &desc->mask};
  const at_shape output = {4, {desc->q.dims[0], desc->q.dims[1], desc->q.dims[2], desc->v.dims[3]}};
  TRY(plan_add_output(base, &output, AT_FLOAT32));
  TRY(set_strides(plan->strides[OUTPUT], &base->outputs[0], &output, NULL));
  for (size_t i = 0; i < MASK + (size_t)plan->has_mask; i++) {
    TRY(plan_add_input(base, shapes[i], i == MASK ? desc->mask_dtype : AT_FLOAT32, false));
    TRY(set_strides(plan->strides[i], &base->inputs[i], shapes[i], desc->has_strides ? desc->strides + 3 * i : NULL));
  }
  return AT_OK;
}

static struct panels panels_of(const struct isa *isa, size_t vectors, size_t columns) {
  const size_t width = vectors * isa->lanes, left_over = columns % width;
  const struct microkernels *kernels = isa->edge_kernels[vectors - 1];
  return (struct panels){kernels, left_over ? isa->edge_kernels[(left_over - 1) / isa->lanes] : kernels, width,
                         divide_up(columns, width), columns};
}

static size_t take_floats(size_t *end, size_t floats) {
  const size_t offset = *end;
  *end += round_up(floats * sizeof(float), CACHE_LINE);
  return offset;
}

static void fit_blocks(struct attention_plan *plan, const struct variant *variant) {
  const struct isa *isa = plan->base.context.isa;
  const size_t rows = max_size(plan->group * plan->length, 1), keys = max_size(plan->key_count, 1);
  plan->keys = panels_of(isa, variant->vectors, plan->key_count);
  plan->values = panels_of(isa, variant->vectors, plan->value_depth);
  plan->mr = min_size(variant->mr, plan->keys.kernels->max_rows);
  if (plan->is_int16) plan->mr = min_size(plan->mr, isa->wide_pair_kernels[variant->vectors - 1]->max_rows);
  plan->pairs = divide_up(plan->depth, 2), plan->limits = limits_for(precisions[AT_PRECISION_INT16].largest, plan->depth, 1);
  plan->block_rows = min_size(even_block(divide_up(rows, plan->mr), variant->mc) * plan->mr, rows);
  plan->row_blocks = divide_up(rows, plan->block_rows);
  plan->block_keys = round_up(even_block(keys, variant->kc), plan->keys.width);
  plan->packs_keys = variant->pack_b;
  plan->packs_values = variant->pack_b || plan->value_depth % isa->lanes;
  plan->score_stride = copy_stride(plan->block_keys);
  plan->sum_stride = round_up(plan->value_depth, isa->lanes);

  size_t end = plan->block_rows * sizeof(struct query);
  plan->pointers_offset = take_floats(&end, 2 * plan->block_rows * sizeof(float *) / sizeof(float));
  plan->scores_offset = take_floats(&end, plan->block_rows * plan->score_stride);
  plan->sums_offset = take_floats(&end, plan->block_rows * plan->sum_stride);
  plan->keys_offset = take_floats(&end, plan->packs_keys * round_up(keys, plan->keys.width) * (plan->is_int16 ? 1 + plan->pairs : plan->depth));
  plan->pairs_offset = take_floats(&end, plan->is_int16 * (plan->block_rows + plan->keys.width) * plan->pairs);
  plan->key_scales_offset = take_floats(&end, plan->is_int16 * round_up(keys, plan->keys.width));
  plan->query_scales_offset = take_floats(&end, plan->is_int16 * plan->block_rows);
  plan->values_offset = take_floats(&end, plan->packs_values * keys * plan->sum_stride);
  plan->base.scratch_bytes = end;
}

static at_status plan_attention(at_plan *base, const void *descriptor) {
  struct attention_plan *plan = (struct attention_plan *)base;
  const at_attention_desc *desc = descriptor;
  TRY(check_shapes(desc));
  const int64_t *q = desc->q.dims, *k = desc->k.dims;
  plan->heads = k[1], plan->group = k[1] ? q[1] / k[1] : 0, plan->length = q[2], plan->key_count = k[2];
  plan->depth = q[3], plan->value_depth = desc->v.dims[3];
  plan->has_mask = desc->mask.rank, plan->mask_is_bool = desc->mask_dtype == AT_BOOL;
  plan->mask_repeats = dim_from_end(&desc->mask, 0) == 1;
  plan->is_causal = desc->causal, plan->empty_rows = desc->empty_rows, plan->zeroes_nan = desc->zeroes_nan;
  plan->scale = (float)(desc->has_scale ? desc->scale : 1 / sqrt((double)max_int(q[3], 1)));
  TRY(add_operands(plan, desc));
  plan->is_int16 = desc->precision == AT_PRECISION_INT16 && plan->depth && plan->group * plan->length > FEW_ROWS;

  const struct attention_key key = {
      .shape = dims_of(&desc->q), .kv_length = k[2], .kv_heads = k[1], .mask_shape = dims_of(&desc->mask), .causal = desc->causal,
      .precision = plan->is_int16 ? AT_PRECISION_INT16 : AT_PRECISION_FLOAT32};
  base->rows = q[0] * k[1];
  base->run = run_attention;
  const double work = gemm_work(base->context.isa, plan->group * plan->length, k[2], plan->depth + plan->value_depth);
  TRY(plan_choose(base, &key, base->rows * work));
  fit_blocks(plan, base->choice.variant);
  return AT_OK;
}

const struct planner attention_planner = {sizeof(struct attention_plan), plan_attention};
