/* Runs one product in two libraries, and fails a call in the second alone. */
#include <stdio.h>

#include "kernels.h"
#include "other.h"

#define MULTIPLY(library)                                                                  \
  do {                                                                                     \
    const float a[] = {1, 2, 3, 4};                                                        \
    float c[4];                                                                            \
    const library##_matmul_desc desc = {sizeof desc, .a = {2, {2, 2}}, .b = {2, {2, 2}}};  \
    library##_plan *plan;                                                                  \
    if (library##_matmul_plan(&desc, &plan) || library##_run(plan, (const void *[]){a, a}, c)) return 1; \
    printf("%s %g\n", library##_plan_source(plan), c[3]);                                  \
    library##_plan_free(plan);                                                             \
  } while (0)

int main(void) {
  MULTIPLY(kernels);
  MULTIPLY(other);
  other_set_num_threads(0);
  printf("errors %d %d\n", *kernels_last_error() != 0, *other_last_error() != 0);
}
