/* Attention in blocks of queries and keys, with a running softmax. Only one block of scores ever exists. */
#include <math.h>

#include "runtime/ops/attention/attention.h"

/* No finite score brings a key back from a bias this low, while another key has a higher one. */
#define HIDING_BIAS -1e38f

/* What a row of a mask lets a query see. */
struct sight {
  const void *row;
  size_t first, end;
  bool is_plain; /* it changes no score before `end` */
};

/* One head of keys and values, while a thread works on it. */
struct head {
  const struct attention_plan *plan;
  const struct attention_kernels *kernels;
  size_t index, packed_keys;
  const char *arrays[ARRAY_COUNT]; /* at the first of its heads of queries */
  struct sight sight;              /* of the last row of the mask that was looked at */
  struct query *queries;
  const float **query_rows, **score_rows;
  float *scores, *sums, *keys, *values;
  float *pairs, *key_scales, *query_scales; /* in int16. Two of those take a float's room. */
};

static inline bool hides(const struct attention_plan *plan, const void *row, size_t key) {
  return plan->mask_is_bool ? !((const uint8_t *)row)[key] : ((const float *)row)[key] <= HIDING_BIAS;
}

static bool hides_eight(const struct attention_plan *plan, const void *row, size_t key) {
  if (plan->mask_is_bool) return !memcmp((const uint8_t *)row + key, (const uint8_t[8]){0}, 8);
  int count = 0;
  for (size_t i = 0; i < 8; i++) count += ((const float *)row)[key + i] <= HIDING_BIAS;
  return count == 8;
}

static bool is_plain(const struct attention_plan *plan, const void *row, size_t count) {
  if (plan->mask_is_bool) return !memchr(row, 0, count);
  size_t key = 0;
  while (key < count && ((const float *)row)[key] == 0) key++;
  return key == count;
}

static struct sight sight_of(const struct attention_plan *plan, const void *row) {
  if (plan->mask_repeats) return (struct sight){row, 0, plan->key_count, false};
  size_t first = 0, end = plan->key_count;
  while (end >= 8 && hides_eight(plan, row, end - 8)) end -= 8;
  while (end && hides(plan, row, end - 1)) end--;
  while (first + 8 <= end && hides_eight(plan, row, first)) first += 8;
  while (first < end && hides(plan, row, first)) first++;
  /* Looking at a whole row only pays if many queries share it. */
  const bool is_shared = !plan->strides[MASK][POSITION];
  return (struct sight){row, first, end, is_shared && !first && is_plain(plan, row, end)};
}

static inline const char *row_at(const struct head *h, size_t array, size_t member, size_t position, size_t bytes) {
  const size_t *strides = h->plan->strides[array];
  return h->arrays[array] + (member * strides[HEAD] + position * strides[POSITION]) * bytes;
}

/* Rows go by position, and then by head, so that neighbours see nearly the same keys. Gives those that any sees. */
static struct range start_queries(struct head *h, struct range rows) {
  const struct attention_plan *plan = h->plan;
  struct range keys = {plan->key_count, 0};
  size_t position = rows.begin / plan->group, member = rows.begin % plan->group;
  for (size_t i = 0; i < rows.end - rows.begin; i++) {
    struct query *query = &h->queries[i];
    const size_t later = plan->is_causal ? plan->length - 1 - position : 0;
    /* Member by member, since GCC clears a whole struct with a slow string instruction. */
    memset(query->totals, 0, sizeof query->totals);
    query->top = -INFINITY, query->mask = NULL;
    query->first = 0, query->end = plan->key_count - min_size(later, plan->key_count);
    query->out = (float *)row_at(h, OUTPUT, member, position, sizeof(float));
    h->query_rows[i] = plan->depth ? (const float *)row_at(h, QUERIES, member, position, sizeof(float)) : no_bias;
    if (plan->has_mask && query->end) {
      query->mask = row_at(h, MASK, member, position, plan->mask_is_bool ? 1 : sizeof(float));
      if (query->mask != h->sight.row) h->sight = sight_of(plan, query->mask);
      /* If a float mask hides all, its numbers may still be finite, and then they all count. */
      if (plan->mask_is_bool || h->sight.first < min_size(h->sight.end, query->end)) {
        query->first = h->sight.first, query->end = min_size(h->sight.end, query->end);
        if (h->sight.is_plain) query->mask = NULL;
      }
    }
    if (query->first < query->end) keys = (struct range){min_size(keys.begin, query->first), max_size(keys.end, query->end)};
    if (++member == plan->group) member = 0, position++;
  }
  return keys;
}

static inline const struct microkernels *kernels_of(const struct panels *panels, size_t index) {
  return index + 1 == panels->count ? panels->last_kernels : panels->kernels;
}

static inline const float *key_at(const struct head *h, size_t array, size_t key) {
  return (const float *)row_at(h, array, 0, key, sizeof(float));
}

static void quantize_keys(struct head *h, size_t key, size_t count, size_t width) {
  const struct attention_plan *plan = h->plan;
  const struct isa *isa = plan->base.context.isa;
  float *rows = h->pairs + plan->block_rows * plan->pairs, *panel = h->keys + key * (1 + plan->pairs);
  for (size_t i = 1; i <= count && plan->depth % 2; i++) rows[i * plan->pairs - 1] = 0;
  memset(panel, 0, width * sizeof(float)), memset(h->key_scales + key, 0, width * sizeof(float));
  quantize_rows(isa, rows, plan->pairs * sizeof(float), h->key_scales + key,
                (struct matrix){key_at(h, KEYS, key), count, plan->depth, plan->strides[KEYS][POSITION]}, plan->limits, AS_INT16);
  isa->reorder->transpose(panel + width, width, rows, plan->pairs, count, plan->pairs, width);
}

/* Keys are packed when a query first sees them. */
static void pack_up_to(struct head *h, size_t end) {
  const struct attention_plan *plan = h->plan;
  const struct reorder_kernels *reorder = plan->base.context.isa->reorder;
  const size_t first = h->packed_keys;
  end = min_size(round_up(end, plan->keys.width), plan->key_count);
  if (end <= first) return;
  for (size_t key = first; key < end && plan->packs_keys && plan->depth; key += plan->keys.width) {
    const size_t width = kernels_of(&plan->keys, key / plan->keys.width)->columns;
    if (plan->is_int16)
      quantize_keys(h, key, min_size(width, end - key), width);
    else
      reorder->transpose(h->keys + key * plan->depth, width, key_at(h, KEYS, key), plan->strides[KEYS][POSITION],
                         min_size(width, end - key), plan->depth, width);
  }
  for (size_t panel = 0, column = 0; panel < plan->values.count && plan->packs_values; panel++, column += plan->values.width) {
    const size_t width = kernels_of(&plan->values, panel)->columns;
    reorder->copy(h->values + column * plan->key_count + first * width, width, key_at(h, VALUES, first) + column,
                  plan->strides[VALUES][POSITION], end - first, min_size(width, plan->value_depth - column), width);
  }
  h->packed_keys = end;
}

/* Rows of the micro-kernels' height, and how many keys of the block they see. */
struct tile {
  size_t row, rows, keys;
};

static void find_scores_in_int16(const struct head *h, const struct tile *tiles, size_t count, struct range keys) {
  const struct attention_plan *plan = h->plan;
  const struct isa *isa = plan->base.context.isa;
  struct microkernel_i8_args args = {.a = (const char *)h->pairs, .a_stride = plan->pairs * sizeof(float), .kgroups = plan->pairs,
                                     .tiles = 1, .epilogue.stride = plan->score_stride * sizeof(float), .ahead = (const uint8_t *)h};
  for (size_t key = keys.begin, panel = key / plan->keys.width; key < keys.end; key += plan->keys.width, panel++) {
    const struct microkernels_i8 *kernels = isa->wide_pair_kernels[kernels_of(&plan->keys, panel)->columns / isa->lanes - 1];
    args.panel = (const uint8_t *)(h->keys + key * (1 + plan->pairs)), args.epilogue.to = (char *)(h->scores + key - keys.begin);
    for (const struct tile *tile = tiles; tile < tiles + count; tile++)
      if (key - keys.begin < tile->keys) args.row = tile->row, kernels->with_rows[tile->rows](&args);
  }
  for (const struct tile *tile = tiles; tile < tiles + count; tile++)
    h->kernels->rescale(h->scores + tile->row * plan->score_stride, plan->score_stride, tile->rows, tile->keys,
                        h->query_scales + tile->row, h->key_scales + keys.begin);
}

static void find_scores(const struct head *h, const struct tile *tiles, size_t count, struct range keys) {
  const struct attention_plan *plan = h->plan;
  const size_t lanes = plan->base.context.isa->lanes;
  if (!plan->packs_keys) {
    for (const struct tile *tile = tiles; tile < tiles + count; tile++)
      for (size_t row = tile->row; row < tile->row + tile->rows; row++)
        h->kernels->score(h->scores + row * plan->score_stride, h->query_rows[row], plan->depth ? key_at(h, KEYS, keys.begin) : no_bias,
                          plan->depth ? plan->strides[KEYS][POSITION] : 0, tile->keys, plan->depth);
    return;
  }
  struct microkernel_args args = {
      .taps = 1, .depth = plan->depth, .bias = no_bias, .c_stride = plan->score_stride, .last_lanes = lanes, .ahead = (const char *)h};
  for (size_t key = keys.begin, panel = key / plan->keys.width; key < keys.end; key += plan->keys.width, panel++) {
    const struct microkernels *kernels = kernels_of(&plan->keys, panel);
    args.b = h->keys + key * plan->depth, args.b_stride = kernels->columns;
    for (const struct tile *tile = tiles; tile < tiles + count; tile++) {
      if (key - keys.begin >= tile->keys) continue;
      args.a = h->query_rows + tile->row;
      args.c = h->scores + tile->row * plan->score_stride + (key - keys.begin);
      kernels->with_rows[tile->rows](&args);
    }
  }
}

static void add_values(const struct head *h, const struct tile *tiles, size_t count, size_t first_key, bool is_first) {
  const struct attention_plan *plan = h->plan;
  struct microkernel_args args = {
      .taps = 1, .bias = no_bias, .c_stride = plan->sum_stride, .last_lanes = plan->base.context.isa->lanes, .ahead = (const char *)h};
  for (size_t panel = 0, column = 0; panel < plan->values.count; panel++, column += plan->values.width) {
    const struct microkernels *kernels = kernels_of(&plan->values, panel);
    args.b_stride = plan->packs_values ? kernels->columns : plan->strides[VALUES][POSITION];
    args.b = plan->packs_values ? h->values + column * plan->key_count + first_key * args.b_stride
                                : key_at(h, VALUES, first_key) + column;
    for (const struct tile *tile = tiles; tile < tiles + count; tile++) {
      args.a = h->score_rows + tile->row, args.depth = tile->keys;
      args.c = h->sums + tile->row * plan->sum_stride + column, args.addend = is_first ? NULL : args.c;
      if (tile->keys || is_first) kernels->with_rows[tile->rows](&args);
    }
  }
}

static void attend_to(struct head *h, size_t rows, struct range keys, bool is_first) {
  const struct attention_plan *plan = h->plan;
  const size_t count = divide_up(rows, plan->mr), height = rows / count, taller = rows % count;
  struct tile tiles[count];
  for (size_t i = 0, row = 0; i < count; row += tiles[i++].rows) {
    size_t end = keys.begin;
    tiles[i].row = row, tiles[i].rows = height + (i < taller);
    for (size_t j = row; j < row + tiles[i].rows; j++) end = max_size(end, h->queries[j].end);
    tiles[i].keys = min_size(end, keys.end) - keys.begin;
  }
  pack_up_to(h, keys.end);
  (plan->is_int16 ? find_scores_in_int16 : find_scores)(h, tiles, count, keys);
  for (const struct tile *tile = tiles; tile < tiles + count; tile++)
    if (tile->keys)
      h->kernels->weigh(&(struct weigh_args){h->queries + tile->row, tile->rows, keys.begin, tile->keys,
                                             h->scores + tile->row * plan->score_stride, h->sums + tile->row * plan->sum_stride,
                                             plan->score_stride, plan->sum_stride, plan->scale, plan->mask_is_bool, plan->mask_repeats});
  add_values(h, tiles, count, keys.begin, is_first);
}

static void write_empty_row(const struct head *h, float *out) {
  const struct attention_plan *plan = h->plan;
  const bool is_nan = plan->empty_rows == AT_EMPTY_NAN && plan->key_count && !plan->zeroes_nan;
  for (size_t i = 0; i < plan->value_depth; i++) out[i] = is_nan ? NAN : 0;
  const float share = 1 / (float)max_size(plan->key_count, 1);
  for (size_t key = 0; key < plan->key_count && plan->empty_rows == AT_EMPTY_UNIFORM; key++)
    for (size_t i = 0; i < plan->value_depth; i++) out[i] += share * key_at(h, VALUES, key)[i];
}

static void attend(struct head *h, struct range rows) {
  const struct attention_plan *plan = h->plan;
  const struct range keys = start_queries(h, rows);
  const size_t count = rows.end - rows.begin, first = keys.begin / plan->keys.width * plan->keys.width;
  const bool sees = keys.begin < keys.end;
  for (size_t i = 0, run; plan->is_int16 && i < count; i += run) {
    run = plan->group == 1 ? count : 1; /* rows that are a stride apart */
    quantize_rows(plan->base.context.isa, h->pairs + i * plan->pairs, plan->pairs * sizeof(float), h->query_scales + i,
                  (struct matrix){h->query_rows[i], run, plan->depth, plan->strides[QUERIES][POSITION]}, plan->limits, AS_INT16);
  }
  for (size_t key = first; sees && key < keys.end; key += plan->block_keys)
    attend_to(h, count, (struct range){key, min_size(key + plan->block_keys, keys.end)}, key == first);
  const float *empty = NULL; /* all such rows are alike */
  for (size_t i = 0; i < count; i++) {
    float *out = h->queries[i].out;
    const float total = sees ? h->kernels->normalize(&h->queries[i], h->sums + i * plan->sum_stride, plan->value_depth) : 0;
    if (total != total && plan->zeroes_nan)
      memset(out, 0, plan->value_depth * sizeof *out);
    else if (total == 0 && empty)
      memcpy(out, empty, plan->value_depth * sizeof *out);
    else if (total == 0)
      write_empty_row(h, out), empty = out;
  }
}

static void select_head(struct head *h, const struct run *run, size_t index) {
  const struct attention_plan *plan = h->plan;
  const size_t batch = index / plan->heads, head = index % plan->heads;
  h->index = index, h->packed_keys = 0;
  for (size_t i = 0; i < ARRAY_COUNT; i++) {
    const struct operand *operand = i == OUTPUT ? &plan->base.outputs[0] : &plan->base.inputs[i];
    if (!operand->bytes) continue;
    const size_t own = i == KEYS || i == VALUES ? head : head * plan->group;
    const char *array = i == OUTPUT ? run->outputs[0] : run->inputs[i];
    h->arrays[i] = array + (batch * plan->strides[i][BATCH] + own * plan->strides[i][HEAD]) * operand->element_bytes;
  }
}

/* The units are the blocks of rows, one head after another. */
static void attend_units(const at_plan *base, const struct run *run, struct range units, void *memory) {
  const struct attention_plan *plan = (const struct attention_plan *)base;
  char *scratch = memory;
  struct head h = {
      .plan = plan,
      .kernels = base->choice.variant->kernel,
      .index = SIZE_MAX,
      .queries = memory,
      .query_rows = (const float **)(scratch + plan->pointers_offset),
      .score_rows = (const float **)(scratch + plan->pointers_offset) + plan->block_rows,
      .scores = (float *)(scratch + plan->scores_offset),
      .sums = (float *)(scratch + plan->sums_offset),
      .keys = (float *)(scratch + plan->keys_offset),
      .values = (float *)(scratch + plan->values_offset),
      .pairs = (float *)(scratch + plan->pairs_offset),
      .key_scales = (float *)(scratch + plan->key_scales_offset),
      .query_scales = (float *)(scratch + plan->query_scales_offset),
  };
  point_at_rows(h.score_rows, plan->block_rows, h.scores, plan->score_stride);
  for (size_t unit = units.begin; unit < units.end; unit++) {
    const size_t turn = unit % plan->row_blocks;
    /* Later queries see more keys, so if threads share a head, they take its blocks from both ends in turn. */
    const bool alternates = plan->is_causal && base->rows % plan_tasks(base);
    const size_t block = !alternates ? turn : turn % 2 ? plan->row_blocks - 1 - turn / 2 : turn / 2;
    if (unit / plan->row_blocks != h.index) select_head(&h, run, unit / plan->row_blocks);
    attend(&h, (struct range){block * plan->block_rows, min_size((block + 1) * plan->block_rows, plan->group * plan->length)});
  }
}

at_status run_attention(const at_plan *base, const struct run *run) {
  const size_t blocks = ((const struct attention_plan *)base)->row_blocks;
  return share_rows(base, run, (struct range){run->rows.begin * blocks, run->rows.end * blocks}, attend_units);
}
