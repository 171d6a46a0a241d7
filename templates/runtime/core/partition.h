/* Shares a batch of matrix products among threads. */
#pragma once

#include "runtime/core/threadpool.h"

struct grid {
  size_t members;          /* of the batch */
  size_t rows, mr, panels; /* of each */
  const char *split;       /* the variant's */
  bool rows_by_default;
};

typedef void part_function(const void *context, size_t member, struct range rows, struct range panels,
                           char *scratch);

/* Cuts the grid into about `tasks` tasks, and runs them. */
void for_each_part(const struct grid *grid, const struct team *team, size_t tasks, part_function *run,
                   const void *context);
