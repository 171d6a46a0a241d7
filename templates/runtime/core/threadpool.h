/* A small thread pool. Workers spin briefly between jobs, then sleep. */
#pragma once

#include "runtime/core/base.h"

extern struct threadpool library_pool;

/* The size counts the calling thread. It is capped by the usable cores, and is `usual` until it is set. */
void threadpool_resize(struct threadpool *pool, int threads);
int threadpool_size(struct threadpool *pool, int usual);

/* The threads that a run may use, and the scratch space of each. */
struct team {
  struct threadpool *pool;
  size_t threads;
  char *scratch;
  size_t scratch_bytes; /* for each thread */
};

typedef void task_function(const void *context, size_t task, void *scratch);

/* Runs the tasks 0 to count - 1 and waits for them. The caller works too, and works alone if the pool
 * is busy with another caller: so a task's result must not depend on the thread that runs it. */
void parallel_for(const struct team *team, size_t count, task_function *run, const void *context);
