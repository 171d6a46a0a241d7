/* Tensors that an instance keeps from one run to the next: each is an output, and then the next run's input. */
#include <stdlib.h>

#include "runtime/model/model.h"

enum { LEAST_ROOM = 64 };

static const struct port *appending(const struct state *state) {
  const struct port *port = &program.outputs[state->output];
  return port->appends && port->appends_to == state->input ? port : NULL;
}

at_status at_instance_keep(at_instance *instance, size_t input, size_t output) {
  const at_model_info *info = &program.info;
  if (!instance) return invalid("the instance is NULL");
  if (input >= info->input_count || output >= info->output_count)
    return invalid("there are only %zu inputs and %zu outputs", info->input_count, info->output_count);
  const at_port *from = &info->outputs[output], *to = &info->inputs[input];
  bool *is_kept = instance->is_kept;
  if (is_kept[input] || is_kept[info->input_count + output])
    return invalid("%s is kept already", is_kept[input] ? to->name : from->name);
  if (from->dtype != to->dtype || from->shape.rank != to->shape.rank)
    return invalid("%s cannot be fed back as %s, since they differ in type or in rank", from->name, to->name);
  if (program.outputs[output].bounds) return invalid("%s cannot be kept, since its size depends on data", from->name);
  if (!instance->states) {
    instance->states = calloc(info->input_count, sizeof *instance->states);
    instance->shapes = calloc(info->input_count, sizeof *instance->shapes);
    instance->pointers = calloc(info->input_count + info->output_count, sizeof *instance->pointers);
    if (!instance->states || !instance->shapes || !instance->pointers) {
      free_states(instance);
      return out_of_memory(info->input_count * sizeof(at_shape));
    }
    for (size_t i = 0; i < info->input_count; i++) instance->shapes[i] = info->inputs[i].shape;
  }
  instance->states[instance->state_count++] = (struct state){.input = input, .output = output, .is_empty = true};
  is_kept[input] = is_kept[info->input_count + output] = instance->needs_reshape = true;
  return AT_OK;
}

void at_instance_reset(at_instance *instance) {
  for (size_t i = 0; instance && i < instance->state_count; i++) instance->states[i].is_empty = instance->needs_reshape = true;
}

void free_states(at_instance *instance) {
  for (size_t i = 0; i < instance->state_count; i++) free(instance->states[i].now.memory), free(instance->states[i].next.memory);
  free(instance->states), free(instance->shapes), free(instance->pointers);
  instance->states = NULL, instance->shapes = NULL, instance->pointers = NULL;
}

/* An axis that the other inputs leave open starts at 0 if it grows, and else has its tuned size. */
static void start_shape(const struct state *state, const struct dims_found *found, at_shape *shape) {
  const at_shape *tuned = &program.info.inputs[state->input].shape, *after = &program.info.outputs[state->output].shape;
  const struct port *port = appending(state);
  *shape = *tuned;
  for (size_t axis = 0; axis < shape->rank; axis++) {
    const slot dim = program.inputs[state->input].dims[axis];
    const bool grows = port ? axis == port->axis : tuned->dims[axis] != after->dims[axis];
    if (dim < program.dim_count) shape->dims[axis] = found->sources[dim] ? found->dims[dim] : grows ? 0 : tuned->dims[axis];
  }
}

at_status add_state_dims(at_instance *instance, const struct dims_found *found) {
  for (const struct state *state = instance->states; state < instance->states + instance->state_count; state++) {
    if (state->is_empty) start_shape(state, found, &instance->shapes[state->input]);
    TRY(add_dims(found, state->input, &instance->shapes[state->input]));
    if (appending(state)) found->dims[appending(state)->room] = state->room;
  }
  return AT_OK;
}

/* Each run along the axis gets twice the room that it needs now, so that moving them is rare. */
static at_status make_room(struct state *state, const at_shape *shape, size_t axis, int64_t needed) {
  size_t runs = 1, bytes = dtype_bytes(program.info.inputs[state->input].dtype);
  for (size_t i = 0; i < shape->rank; i++) *(i < axis ? &runs : &bytes) *= i == axis ? 1 : shape->dims[i];
  const int64_t room = needed <= state->room ? state->room : max_int(2 * needed, LEAST_ROOM);
  if (room == state->room && runs * room * bytes <= state->now.bytes) return AT_OK;
  struct region region = {0};
  TRY(reserve(&region, runs * room * bytes, false));
  for (size_t i = 0; i < runs && !state->is_empty; i++)
    memcpy(region.memory + i * room * bytes, state->now.memory + i * state->room * bytes, shape->dims[axis] * bytes);
  free(state->now.memory);
  state->now = region, state->room = room;
  return AT_OK;
}

at_status reserve_states(at_instance *instance, int64_t *dims) {
  const size_t *input_bytes = instance->port_bytes, *output_bytes = input_bytes + program.info.input_count;
  for (struct state *state = instance->states; state < instance->states + instance->state_count; state++) {
    const struct port *port = appending(state);
    if (port) {
      const int64_t needed = instance->shaping->sizes[port->dims[port->axis]];
      TRY(make_room(state, &instance->shapes[state->input], port->axis, max_int(needed, 1)));
      dims[port->room] = state->room;
    } else {
      TRY(reserve(&state->now, input_bytes[state->input], true));
      TRY(reserve(&state->next, output_bytes[state->output], false));
    }
    if (state->is_empty && input_bytes[state->input]) memset(state->now.memory, 0, state->now.bytes);
  }
  return AT_OK;
}

void point_at_states(const at_instance *instance) {
  for (const struct state *state = instance->states; state < instance->states + instance->state_count; state++) {
    instance->pointers[state->input] = state->now.memory;
    instance->pointers[program.info.input_count + state->output] = appending(state) ? state->now.memory : state->next.memory;
  }
}

void advance_states(at_instance *instance) {
  for (struct state *state = instance->states; state < instance->states + instance->state_count; state++) {
    at_shape *shape = &instance->shapes[state->input];
    for (size_t axis = 0; axis < shape->rank; axis++) {
      const int64_t size = instance->shaping->sizes[program.outputs[state->output].dims[axis]];
      instance->needs_reshape |= size != shape->dims[axis];
      shape->dims[axis] = size;
    }
    state->is_empty = false;
    const struct region old = state->now;
    if (!appending(state)) state->now = state->next, state->next = old;
  }
}
