/* The vector vocabulary that every kernel is written in.
 *
 * VECTOR_HEADER names the header of one ISA and width. It defines LANES, the types vf32, vi32, vu32,
 * vu8 and vmask, and whatever the compiler's generic vectors cannot say well; portable.h describes
 * each such word. The words below are the same on every ISA.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

#include VECTOR_HEADER

typedef float unaligned_vf32 __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

INLINE vf32 vf32_load(const float *from) { return *(const unaligned_vf32 *)from; }
INLINE void vf32_store(float *to, vf32 x) { *(unaligned_vf32 *)to = x; }
INLINE vf32 vf32_zero(void) { return (vf32){0}; }

INLINE vf32 vf32_add(vf32 a, vf32 b) { return a + b; }
INLINE vf32 vf32_subtract(vf32 a, vf32 b) { return a - b; }
INLINE vf32 vf32_multiply(vf32 a, vf32 b) { return a * b; }
INLINE vf32 vf32_divide(vf32 a, vf32 b) { return a / b; }
INLINE vf32 vf32_negative(vf32 x) { return -x; }
INLINE vf32 vf32_abs(vf32 x) { return (vf32)((vu32)x & 0x7fffffffu); }

/* NaN in either operand gives NaN. */
INLINE vf32 vf32_minimum(vf32 a, vf32 b) { return vf32_select(vf32_equal(b, b), vf32_at_most(a, b), b); }
INLINE vf32 vf32_maximum(vf32 a, vf32 b) { return vf32_select(vf32_equal(b, b), vf32_at_least(a, b), b); }

/* NaN in x passes through; the bounds must be numbers. */
INLINE vf32 vf32_clamp(vf32 x, vf32 low, vf32 high) { return vf32_at_most(vf32_at_least(x, low), high); }

/* Any count from 1 to LANES, at full speed when it is LANES. */
INLINE vf32 vf32_load_upto(const float *from, size_t count) {
  return FAST_PARTIAL_ACCESS || count < LANES ? vf32_load_first(from, count) : vf32_load(from);
}

INLINE void vf32_store_upto(float *to, vf32 x, size_t count) {
  if (FAST_PARTIAL_ACCESS || count < LANES)
    vf32_store_first(to, x, count);
  else
    vf32_store(to, x);
}

/* Hints that never fault, whatever the address. */
INLINE void prefetch_l1(const void *address) { __builtin_prefetch(address, 0, 3); }
INLINE void prefetch_l2(const void *address) { __builtin_prefetch(address, 0, 2); }

/* Asks for a function's independent chains of arithmetic to be interleaved, which on x86 GCC leaves to
 * the hardware's short window. Before version 12, this attribute would drop the command line's options. */
#if __GNUC__ >= 12 && !defined(__clang__)
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#else
#define INTERLEAVED
#endif

/* Keeps a pointer that steps along as one register, rather than as many offsets on the stack. */
#define KEEP_POINTER(p) __asm__("" : "+r"(p))

/* Keeps a vector in a register: compilers otherwise load it again for each of its uses, or put off
 * computing it until its operands crowd others out. */
#ifdef VECTOR_REGISTER
#define KEEP_IN_REGISTER(x) __asm__("" : "+" VECTOR_REGISTER(x))
#else
#define KEEP_IN_REGISTER(x) (void)(x)
#endif

/* sum + a * b for a tile that fills the registers: the result takes the sum's own register. */
#ifndef HAS_ACCUMULATE
INLINE vf32 vf32_accumulate(vf32 sum, vf32 a, vf32 b) {
  sum = vf32_fma(a, b, sum);
  KEEP_IN_REGISTER(sum);
  return sum;
}
#endif
