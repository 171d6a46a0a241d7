/* The contract between the plan of a group norm and its generated kernels. */
#pragma once

#include <stddef.h>

enum { MOMENT_ROWS = 128, MOMENT_COLUMNS = 64 };

/* For each column: a center near its mean, and the sums of x - center and of its square. */
struct column_moments {
  float centers[MOMENT_COLUMNS], sums[MOMENT_COLUMNS], squares[MOMENT_COLUMNS];
};

/* out = (x - shift) * scale + offset */
struct affines {
  float *shifts, *scales, *offsets;
};

struct group_norm_kernels {
  /* Of a block that is no larger than MOMENT_ROWS x MOMENT_COLUMNS. */
  void (*moments)(struct column_moments *moments, const float *x, size_t rows, size_t stride, size_t columns);

  /* On dense rows, with an affine for each column. */
  void (*by_column)(float *out, const float *x, size_t rows, size_t columns, struct affines affines);

  /* The same, with an affine for each row. */
  void (*by_row)(float *out, const float *x, size_t rows, size_t columns, struct affines affines);
};
