/* An op as the core sees it. The tuner generates one of these records from each schema, into ops.c. */
#pragma once

#include "runtime/core/base.h"

enum { KEY_SIZES = 8 };

/* The one part that is written by hand, in the op's own file. */
struct planner {
  size_t plan_bytes; /* of the op's plan, which starts with an at_plan */
  /* Checks the descriptor, declares the operands, calls plan_choose, and prepares for the chosen variant. */
  at_status (*plan)(at_plan *plan, const void *descriptor);
};

/* Which strides an op accepts. The last axis is always dense. */
enum strides {
  STRIDES_DENSE,
  STRIDES_ROWS, /* dense, except for one fixed distance from each row of the last axis to the next */
  STRIDES_ANY,
};

struct op {
  const char *name;
  size_t index; /* of its dispatch table */
  const struct planner *planner;
  size_t descriptor_bytes, key_bytes;
  enum strides input_strides, output_strides;
  void (*set_shapes)(void *descriptor, const at_shape *shapes);

  /* A winner only serves keys of its own kind, and with sizes near its own. An exact match has its options too. */
  bool (*same_kind)(const void *a, const void *b);
  bool (*same_options)(const void *a, const void *b);
  void (*sizes)(const void *key, int64_t sizes[KEY_SIZES]);
};

/* Ends with NULL. */
extern const struct op *const all_ops[];
