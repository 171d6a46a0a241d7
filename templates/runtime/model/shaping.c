/* Plans a model's steps for some sizes, and keeps the plans for the sizes that were used last. */
#include <stdlib.h>

#include "runtime/model/model.h"

/* It grows by at least a half, so that sizes that creep up cost few copies and page faults. */
at_status reserve(struct region *region, size_t bytes, bool keeps_content) {
  if (region->memory && bytes <= region->bytes) return AT_OK;
  bytes = max_size(bytes, region->bytes + region->bytes / 2);
  char *memory = allocate(bytes);
  if (!memory) return out_of_memory(bytes);
  if (keeps_content && region->memory) memcpy(memory, region->memory, region->bytes);
  free(region->memory);
  *region = (struct region){memory, bytes};
  return AT_OK;
}

/* Reads a list that starts with its length. */
static const int64_t *next_list(const int64_t **arguments) {
  const int64_t *list = *arguments + 1;
  *arguments = list + list[-1];
  return list[-1] ? list : NULL;
}

static at_status reshape_plan(at_plan *plan, const struct step *step, const int64_t *arguments) {
  at_shape shapes[AT_MAX_INPUTS];
  const int64_t *strides[AT_MAX_INPUTS + MAX_OUTPUTS] = {0};
  for (size_t i = 0; i < step->shape_count; i++) {
    shapes[i].rank = *arguments;
    const int64_t *dims = next_list(&arguments);
    if (dims) memcpy(shapes[i].dims, dims, shapes[i].rank * sizeof *dims);
  }
  for (size_t i = 0; i < step->input_count + step->output_count; i++) strides[i] = next_list(&arguments);
  for (size_t i = 0; i < step->field_count; i++) *(int64_t *)((char *)plan->descriptor + step->fields[i]) = arguments[i];
  return plan_reshape(plan, &(struct reshape){shapes, strides, strides + step->input_count, NULL});
}

static at_status prepare_step(at_instance *instance, struct shaping *shaping, size_t index) {
  const struct step *step = &program.steps[index];
  int64_t *arguments = shaping->arguments + step->first_argument;
  bool has_changed = false;
  for (size_t i = 0; i < step->argument_count; i++) {
    const int64_t size = shaping->sizes[program.arguments[step->first_argument + i]];
    has_changed |= arguments[i] != size;
    arguments[i] = size;
  }
  at_plan **plan = &shaping->plans[index];
  if (!step->op || !arguments[0]) return AT_OK;
  if (has_changed || !*plan || !(*plan)->run) {
    struct packing_choice *packing = &instance->packings[index];
    if (!*plan) TRY(plan_create(&instance->model->context, step->op, step->descriptor, plan));
    if (step->layer) ((at_linear_desc *)(*plan)->descriptor)->layer = instance->model->layers[index];
    (*plan)->layout = packing->layout, (*plan)->choice = packing->choice;
    TRY(reshape_plan(*plan, step, arguments + 1));
    if (!packing->layout.packing) *packing = (struct packing_choice){(*plan)->layout, (*plan)->choice};
  }
  return reserve(&instance->scratch, plan_scratch_bytes(*plan), false);
}

at_status prepare_block(at_instance *instance, struct shaping *shaping, size_t index) {
  const struct block *block = &program.blocks[index];
  shaping->is_prepared[index] = false;
  TRY(evaluate_sizes(shaping->sizes, block->instructions, block->instruction_count));
  TRY(check_requirements(shaping->sizes, block->requirements, block->requirement_count));
  for (size_t i = 0; i < block->reservation_count; i++) {
    const struct pair each = block->reservations[i];
    TRY(reserve(&instance->regions[each.target], shaping->sizes[each.size], each.target >= program.block_count));
  }
  for (size_t i = block->first_step; i < block->end_step; i++)
    TRY(blame_node(prepare_step(instance, shaping, i), program.info.steps[i].name));
  shaping->is_prepared[index] = !block->is_late;
  return AT_OK;
}

static at_status allocate_shaping(struct shaping *shaping) {
  const size_t numbers = program.size_count + program.argument_count, steps = program.info.step_count;
  const size_t bytes = numbers * sizeof(int64_t) + steps * sizeof(at_plan *) + program.block_count;
  if (!(shaping->sizes = calloc(1, bytes))) return out_of_memory(bytes);
  memcpy(shaping->sizes, program.sizes, program.size_count * sizeof(int64_t));
  shaping->arguments = shaping->sizes + program.size_count;
  shaping->plans = (at_plan **)(shaping->sizes + numbers);
  shaping->is_prepared = (bool *)(shaping->plans + steps);
  return AT_OK;
}

void free_shaping(struct shaping *shaping) {
  for (size_t i = 0; shaping->sizes && i < program.info.step_count; i++) at_plan_free(shaping->plans[i]);
  free(shaping->sizes);
}

/* A block that depends on data is prepared too, at its upper bounds, so that runs find their memory there. If it fails,
 * or one that may never run does, then the run that gets there says so. */
static at_status prepare_blocks(at_instance *instance, struct shaping *shaping) {
  for (size_t i = 0; i < program.block_count; i++) {
    const at_status status = prepare_block(instance, shaping, i);
    if (program.blocks[i].is_certain && !program.blocks[i].is_late) TRY(status);
  }
  return AT_OK;
}

at_status use_shaping(at_instance *instance, const int64_t *dims) {
  const size_t bytes = (program.dim_count + program.room_count) * sizeof *dims;
  struct shaping *found = NULL, *oldest = instance->shapings;
  for (struct shaping *each = instance->shapings; each < instance->shapings + CACHED_SHAPINGS && !found; each++) {
    if (each->last_use && !memcmp(each->sizes, dims, bytes)) found = each;
    if (each->last_use < oldest->last_use) oldest = each;
  }
  if (!found) {
    found = oldest, found->last_use = 0;
    if (!found->sizes) TRY(allocate_shaping(found));
    memcpy(found->sizes, dims, bytes);
    TRY(prepare_blocks(instance, found));
  }
  found->last_use = ++instance->reshapes;
  instance->shaping = found;
  return AT_OK;
}
