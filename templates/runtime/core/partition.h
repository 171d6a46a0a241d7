/* Shares a batch of matrices among threads, by ranges of rows and, where those are too few, of columns too. */
#pragma once

#include "runtime/core/context.h"

struct grid {
  size_t members;          /* of the batch */
  size_t rows, mr, panels; /* of each; rows go in tiles of `mr`, and columns in panels */
  enum split split;        /* the variant's */
  bool rows_by_default;    /* what SPLIT_AUTO means */
};

typedef void part_function(const void *context, size_t member, struct range rows, struct range panels,
                           char *scratch);

/* Cuts the grid into about `tasks` tasks, and runs them. */
void parallel_grid(const struct grid *grid, const struct team *team, size_t tasks, part_function *run,
                   const void *context);
