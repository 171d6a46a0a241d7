#include "runtime/core/partition.h"

struct job {
  const struct grid *grid;
  part_function *run;
  const void *context;
  size_t batch_parts, row_parts, column_parts;
};

/* Cuts the variant's preferred axis first, and the other only if that gives too few parts. */
static void split_member(struct job *job, size_t parts, size_t threads) {
  const struct grid *grid = job->grid;
  const size_t tiles = divide_up(grid->rows, grid->mr);
  size_t column_limit = grid->rows_by_default ? 1 : parts;
  if (grid->split == SPLIT_ROWS) column_limit = 1;
  if (grid->split == SPLIT_COLUMNS) column_limit = parts;
  if (grid->split == SPLIT_BOTH)
    for (column_limit = 1; column_limit * column_limit < parts;) column_limit *= 2;

  job->column_parts = min_size(grid->panels, max_size(column_limit, parts / tiles));
  const bool enough = job->column_parts >= column_limit ? column_limit >= parts : job->column_parts % threads == 0;
  job->row_parts = enough ? 1 : min_size(tiles, divide_up(parts, job->column_parts));
}

static void run_task(const void *context, size_t task, void *scratch) {
  const struct job *job = context;
  const size_t parts = job->row_parts * job->column_parts, part = task % parts;
  const struct range rows = share_of(job->grid->rows, job->row_parts, part / job->column_parts);
  const struct range panels = share_of(job->grid->panels, job->column_parts, part % job->column_parts);
  const struct range members = share_of(job->grid->members, job->batch_parts, task / parts);
  for (size_t member = members.begin; member < members.end; member++)
    job->run(job->context, member, rows, panels, scratch);
}

void parallel_grid(const struct grid *grid, const struct team *team, size_t tasks, part_function *run,
                   const void *context) {
  if (tasks == 1 && grid->members == 1) {
    run(context, 0, (struct range){0, grid->rows}, (struct range){0, grid->panels}, team->scratch);
    return;
  }
  struct job job = {grid, run, context, min_size(grid->members, tasks), 1, 1};
  if (grid->members < tasks) split_member(&job, divide_up(tasks, grid->members), team->threads);
  parallel_for(team, job.batch_parts * job.row_parts * job.column_parts, run_task, &job);
}
