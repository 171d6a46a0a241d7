#include "harness/harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "harness/probes.h"
#include "simd/processor.h"
#include "runtime/ops/layer/layer.h"

static double read_clock(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static double seconds(void) { return read_clock(CLOCK_MONOTONIC); }

void harness_force(const struct variant *variant) { forced_variant = variant; }

double harness_time(const at_plan *plan, const void *const *inputs, void *output, size_t calls) {
  struct rusage before, after;
  getrusage(RUSAGE_THREAD, &before);
  const double own_start = read_clock(CLOCK_THREAD_CPUTIME_ID), start = seconds();
  for (size_t call = 0; call < calls; call++)
    if (at_run(plan, inputs, output) != AT_OK) return -1;
  const double elapsed = seconds() - start, own = read_clock(CLOCK_THREAD_CPUTIME_ID) - own_start;
  getrusage(RUSAGE_THREAD, &after);
  /* A neighbour's turn on the core is not the kernel's time. Waiting, and other threads' work, are. */
  const bool was_preempted = after.ru_nivcsw > before.ru_nivcsw && after.ru_nvcsw == before.ru_nvcsw;
  return was_preempted && at_get_num_threads() == 1 && own > 0 ? own : elapsed;
}

const void *harness_latest_weights(const at_layer *layer) { return layer->latest; }

static void touch(const void *memory, size_t bytes) {
  for (size_t i = 0; i < bytes; i += CACHE_LINE) (void)((const volatile char *)memory)[i];
}

static void crowd_l2(const void *crowd, size_t task, void *scratch) {
  (void)task, (void)scratch;
  touch(crowd, 2 * build.l2_bytes);
}

double harness_time_cold(const at_plan *plan, const void *const *inputs, void *output, size_t calls,
                         const void *weights, bool to_memory) {
  static char *crowd;
  if (!crowd && (crowd = allocate(2 * build.l2_bytes))) memset(crowd, 1, 2 * build.l2_bytes);
  const struct packed *packed = weights; /* NULL for an algorithm that reads the originals */
  const char *data = packed ? packed->data : (const char *)plan->layer->weight;
  const size_t bytes = packed ? packed->bytes : layer_weight_bytes(&plan->layer->options);
  double total = 0;
  for (size_t call = 0; call < calls; call++) {
    if (to_memory || !crowd) {
      for (size_t i = 0; i < bytes; i += CACHE_LINE) flush_line(data + i);
      flush_fence();
    } else {
      parallel_for(&(struct team){plan->threads, crowd, 0}, plan->threads, crowd_l2, crowd);
      /* In the model, the layer before has just written the input. */
      if (plan->threads == 1 && plan->inputs[0].bytes < build.l2_bytes) touch(inputs[0], plan->inputs[0].bytes);
    }
    const double taken = harness_time(plan, inputs, output, 1);
    if (taken < 0) return taken;
    total += taken;
  }
  return total;
}

struct probe_job {
  const struct probes *probes;
  size_t floats, turns;
  double *done; /* by each task */
};

static void multiply_add(const void *context, size_t task, void *scratch) {
  const struct probe_job *job = context;
  job->done[task] = job->probes->multiply_add(job->turns, scratch);
}

static void dot(const void *context, size_t task, void *scratch) {
  const struct probe_job *job = context;
  job->done[task] = job->probes->dot(job->turns, scratch);
}

static void copy_half(const void *context, size_t task, void *scratch) {
  const struct probe_job *job = context;
  float *memory = scratch;
  for (size_t turn = 0; turn < job->turns; turn++) job->probes->copy(memory + job->floats / 2, memory, job->floats / 2);
  job->done[task] = (double)(job->turns * job->floats * sizeof(float));
}

static void read_all(const void *context, size_t task, void *scratch) {
  const struct probe_job *job = context;
  for (size_t turn = 0; turn < job->turns; turn++) job->probes->read(scratch, scratch, job->floats);
  job->done[task] = (double)(job->turns * job->floats * sizeof(float));
}

/* A peak is the best that was seen: noise only ever slows a probe down. */
static double best_rate(task_function *probe, const void *probes, size_t threads, size_t bytes, size_t turns) {
  enum { LEAST_ATTEMPTS = 3 };
  const double duration = 0.04;
  const struct team team = {threads, allocate(threads * bytes), bytes};
  if (!team.scratch) return -1;
  memset(team.scratch, 0, threads * bytes);
  double done[threads], best = 0;
  const struct probe_job job = {probes, bytes / sizeof(float), turns, done};
  const double deadline = seconds() + duration;
  for (size_t attempt = 0; attempt < LEAST_ATTEMPTS || seconds() < deadline; attempt++) {
    const double start = seconds();
    parallel_for(&team, threads, probe, &job);
    const double rate = done[0] * (double)threads / (seconds() - start);
    if (rate > best) best = rate;
  }
  free(team.scratch);
  return best;
}

double harness_peak_operations(const void *probes, size_t threads, bool integers) {
  return best_rate(integers ? dot : multiply_add, probes, threads, 4096, 100000);
}

double harness_peak_bandwidth(const void *probes, size_t threads, size_t bytes) {
  enum { BYTES_PER_ATTEMPT = 16 << 20 };
  bytes = round_up(bytes, 4096);
  const size_t turns = divide_up(BYTES_PER_ATTEMPT, bytes);
  const double copying = best_rate(copy_half, probes, threads, bytes, turns);
  const double reading = best_rate(read_all, probes, threads, bytes, turns);
  return copying > reading ? copying : reading;
}
