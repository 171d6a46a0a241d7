/* Preloaded, it makes the disk full for every file whose path matches the pattern $FULL_DISK. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int is_full(int descriptor) {
  char link[64], path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  if (readlink(link, path, sizeof path - 1) < 0 || fnmatch(getenv("FULL_DISK"), path, 0)) return 0;
  errno = ENOSPC;
  return 1;
}

ssize_t write(int descriptor, const void *data, size_t size) {
  __typeof__(write) *real = dlsym(RTLD_NEXT, "write");
  return is_full(descriptor) ? -1 : real(descriptor, data, size);
}

size_t fwrite(const void *data, size_t size, size_t count, FILE *file) {
  __typeof__(fwrite) *real = dlsym(RTLD_NEXT, "fwrite");
  return is_full(fileno(file)) ? 0 : real(data, size, count, file);
}
