#include "runtime/core/cores.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Before glibc 2.34, a program would otherwise have to link with -ldl. */
#pragma weak dlsym

/* Tests point this at a tree of their own. */
#ifndef SYSTEM_ROOT
#define SYSTEM_ROOT ""
#endif

static int read_numbers(const char *folder, const char *name, long numbers[2]) {
  char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "re");
  if (!file) return 0;
  const int count = fscanf(file, "%ld %ld", &numbers[0], &numbers[1]);
  fclose(file);
  return count;
}

/* The whole CPUs that one cgroup allows, in either version of the hierarchy. */
static long quota_of(const char *folder) {
  long numbers[3];
  const int found = read_numbers(folder, "cpu.max", numbers) == 2 ||
                    (read_numbers(folder, "cpu.cfs_quota_us", numbers) == 1 &&
                     read_numbers(folder, "cpu.cfs_period_us", numbers + 1) == 1);
  if (!found || numbers[0] <= 0 || numbers[1] <= 0) return LONG_MAX;
  return numbers[0] < numbers[1] ? 1 : numbers[0] / numbers[1];
}

static long within_quotas(long cores) {
  FILE *groups = fopen(SYSTEM_ROOT "/proc/self/cgroup", "re");
  if (!groups) return cores;
  /* A line is "id:controllers:path", with no controllers in version 2. */
  for (char line[PATH_MAX / 2]; fgets(line, sizeof line, groups);) {
    char *rest = line, folder[PATH_MAX];
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":");
    const char *group = strsep(&rest, "\n");
    if (!group) continue;
    const char *mount = *controllers ? NULL : SYSTEM_ROOT "/sys/fs/cgroup";
    for (const char *name; (name = strsep(&controllers, ","));)
      if (!strcmp(name, "cpu")) mount = SYSTEM_ROOT "/sys/fs/cgroup/cpu";
    if (!mount) continue;
    snprintf(folder, sizeof folder, "%s%s/", mount, group);
    for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
      *slash = '\0';
      const long quota = quota_of(folder);
      if (quota < cores) cores = quota;
    }
  }
  fclose(groups);
  return cores;
}

/* Linux keeps a mask for each thread and none for the process. taskset and cpusets narrow them all. */
static void add_other_threads(struct cpu_mask *mask) {
  DIR *threads = opendir(SYSTEM_ROOT "/proc/self/task");
  if (!threads) return;
  for (const struct dirent *entry; (entry = readdir(threads));) {
    struct cpu_mask theirs;
    if (!sched_getaffinity(atoi(entry->d_name), sizeof theirs.sets, theirs.sets))
      CPU_OR_S(sizeof mask->sets, mask->sets, mask->sets, theirs.sets);
  }
  closedir(threads);
}

/* With OMP_PROC_BIND, OpenMP pins the main thread as it loads, when there may be no other thread.
 * Its places are then the only record of the CPUs that the process started with. */
static void add_openmp_places(struct cpu_mask *mask) {
  if (!dlsym) return;
  int (*const binding)(void) = dlsym(RTLD_DEFAULT, "omp_get_proc_bind");
  int (*const place_count)(void) = dlsym(RTLD_DEFAULT, "omp_get_num_places");
  int (*const cpu_count)(int) = dlsym(RTLD_DEFAULT, "omp_get_place_num_procs");
  void (*const list_cpus)(int, int *) = dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids");
  if (!binding || !place_count || !cpu_count || !list_cpus || !binding()) return;
  for (int place = 0; place < place_count(); place++) {
    const int count = cpu_count(place);
    int cpus[count + 1];
    list_cpus(place, cpus);
    for (int i = 0; i < count; i++) CPU_SET_S(cpus[i], sizeof mask->sets, mask->sets);
  }
}

bool process_affinity(struct cpu_mask *mask) {
  if (sched_getaffinity(0, sizeof mask->sets, mask->sets)) return false;
  if (CPU_COUNT_S(sizeof mask->sets, mask->sets) != sysconf(_SC_NPROCESSORS_ONLN)) {
    add_other_threads(mask);
    add_openmp_places(mask);
  }
  return true;
}

int usable_cores(void) {
  struct cpu_mask allowed;
  const long cores =
      process_affinity(&allowed) ? CPU_COUNT_S(sizeof allowed.sets, allowed.sets) : sysconf(_SC_NPROCESSORS_ONLN);
  return cores < 1 ? 1 : (int)within_quotas(cores);
}
