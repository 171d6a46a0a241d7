/* A small thread pool. Workers spin briefly between jobs, then sleep. */
#pragma once

#include "runtime/core/base.h"

/* The threads that a run may use, and the scratch space of each. */
struct team {
  size_t threads;
  char *scratch;
  size_t scratch_bytes; /* for each thread */
};

typedef void task_function(const void *context, size_t task, void *scratch);

/* Runs the tasks 0 to count - 1 and waits for them. The caller works too, and works alone if the pool
 * is busy with another caller: so a task's result must not depend on the thread that runs it. */
void parallel_for(const struct team *team, size_t count, task_function *run, const void *context);
