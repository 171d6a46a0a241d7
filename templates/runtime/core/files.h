/* Files of weights, whose parts start on cache lines so that kernels can read them where they are mapped. */
#pragma once

#include <stdio.h>

#include "runtime/core/base.h"

struct mapping {
  void *data; /* NULL if nothing is mapped */
  size_t bytes;
};

/* `what` the file should be, for the error if it is empty or no file. */
at_status map_file(const char *path, const char *what, struct mapping *mapping);
void unmap_file(const struct mapping *mapping);

/* Through a new file, so that a failure loses nothing and a process that has the old one mapped lives on. */
at_status replace_file(const char *path, bool (*write)(FILE *file, const void *context), const void *context);

/* The zeros that follow so many bytes; and data with them. False if a write fails. */
bool put_padding(FILE *file, size_t bytes);
bool put_padded(FILE *file, const void *data, size_t bytes);
