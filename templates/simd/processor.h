/* The few things that plain C code asks of the processor. Safe on every CPU of an architecture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>

static inline void processor_relax(void) { __asm__ volatile("pause"); }

/* Drops a line from every cache. The fence waits for that. */
static inline void flush_line(const void *line) { __asm__ volatile("clflush (%0)" : : "r"(line) : "memory"); }
static inline void flush_fence(void) { __asm__ volatile("mfence" : : : "memory"); }

/* The rounding and denormal controls, without the sticky exception flags. */
static inline uint64_t float_mode(void) {
  uint32_t mxcsr;
  __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
  return mxcsr & ~0x3fu;
}

static inline void set_float_mode(uint64_t mode) {
  const uint32_t mxcsr = (uint32_t)mode;
  __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr) : "memory");
}

/* `feature` is spelled as in /proc/cpuinfo. The system must also save the registers that it needs. */
static inline bool processor_has(const char *feature) {
  enum { EAX, EBX, ECX, EDX, OSXSAVE = 1 << 27, YMM = 0x06, ZMM = 0xe6 };
  static const struct {
    const char *name;
    unsigned leaf, subleaf, word, bit, state;
  } features[] = {
      {"sse4_1", 1, 0, ECX, 19, 0},     {"fma", 1, 0, ECX, 12, YMM},      {"avx2", 7, 0, EBX, 5, YMM},
      {"avx_vnni", 7, 1, EAX, 4, YMM},  {"avx512f", 7, 0, EBX, 16, ZMM},  {"avx512dq", 7, 0, EBX, 17, ZMM},
      {"avx512bw", 7, 0, EBX, 30, ZMM}, {"avx512vl", 7, 0, EBX, 31, ZMM}, {"avx512_vnni", 7, 0, ECX, 11, ZMM},
  };
  unsigned words[4] = {0}, saved = 0;
  __get_cpuid(1, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
  /* Volatile, or the compiler may run it ahead of the test, on a CPU that lacks it. */
  if (words[ECX] & OSXSAVE) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  for (size_t i = 0; i < sizeof features / sizeof *features; i++)
    if (!strcmp(feature, features[i].name))
      return __get_cpuid_count(features[i].leaf, features[i].subleaf, &words[EAX], &words[EBX], &words[ECX],
                               &words[EDX]) &&
             (words[features[i].word] >> features[i].bit & 1) &&
             (saved & features[i].state) == features[i].state;
  return false;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

static inline void processor_relax(void) { __asm__ volatile("isb"); }

static inline void flush_line(const void *line) { __asm__ volatile("dc civac, %0" : : "r"(line) : "memory"); }
static inline void flush_fence(void) { __asm__ volatile("dsb ish" : : : "memory"); }

static inline uint64_t float_mode(void) {
  uint64_t fpcr;
  __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
  return fpcr;
}

static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

static inline bool processor_has(const char *feature) {
  const unsigned long present = getauxval(AT_HWCAP);
  return (!strcmp(feature, "asimd") && (present >> 1 & 1)) ||
         (!strcmp(feature, "asimddp") && (present >> 20 & 1));
}

#else
#error "only x86-64 and AArch64 are supported"
#endif
