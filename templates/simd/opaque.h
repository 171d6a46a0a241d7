/* Hides a value from the compiler, so that no arithmetic on it is worked out only once. */
#pragma once

#include "simd/vector.h"

#ifdef VECTOR_REGISTER
#define MAKE_OPAQUE KEEP_IN_REGISTER
#else
#define MAKE_OPAQUE(x) __asm__("" : "+m"(x))
#endif

/* Likewise for a pointer, so that what it points at is loaded again each time, rather than kept and spilled. */
#define LOAD_AGAIN(p) __asm__ volatile("" : "+r"(p))
