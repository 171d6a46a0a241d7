/* Hides a vector's value from the compiler, so that no arithmetic on it is worked out only once. */
#pragma once

#include "simd/vector.h"

#ifdef VECTOR_REGISTER
#define MAKE_OPAQUE KEEP_IN_REGISTER
#else
#define MAKE_OPAQUE(x) __asm__("" : "+m"(x))
#endif
