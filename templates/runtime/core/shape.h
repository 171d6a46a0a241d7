/* Checking, printing and broadcasting shapes. */
#pragma once

#include "runtime/core/op.h"
#include "schema.h"

/* Refuses negative dims, and sizes whose bytes could overflow. */
at_status shape_check(const at_shape *shape, const char *name);

size_t shape_elements(const at_shape *shape);

/* The product of all dims but the last. */
size_t shape_rows(const at_shape *shape);

/* A shape as a key holds it. It points into the shape. */
static inline struct dims dims_of(const at_shape *shape) { return (struct dims){shape->rank, shape->dims}; }
bool dims_equal(struct dims a, struct dims b);

/* A shape as a key's sizes: counted from the last axis, with any further dims multiplied into the final size. */
void fold_dims(struct dims shape, int64_t sizes[KEY_SIZES]);
double dims_volume(struct dims shape);

/* The dim `back` places before the last one; 1 beyond the rank, as broadcasting has it. */
static inline int64_t dim_from_end(const at_shape *shape, size_t back) {
  return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

/* Widens `result` to take `shape` too. False if they do not broadcast. */
bool shape_broadcast(at_shape *result, const at_shape *shape);

/* As Python prints it. SHAPE_TEXT lasts to the end of the enclosing block. */
enum { SHAPE_TEXT_SIZE = 200 };
const char *shape_text(const at_shape *shape, char text[SHAPE_TEXT_SIZE]);
#define SHAPE_TEXT(shape) shape_text(shape, (char[SHAPE_TEXT_SIZE]){0})
