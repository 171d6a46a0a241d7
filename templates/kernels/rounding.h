/* How kernels turn values, counted in an output's steps, into its bytes. */
#pragma once

#include <stdint.h>

/* They work on uint8 alone: an int8 is the same plus 128, with its top bit flipped at the end.
 * The integers repeat to fill 32 bits, which load into every lane at no cost. */
struct rounding {
  float ceiling;       /* in steps */
  int32_t zero_points; /* two int16 */
  int32_t floors;      /* four bytes */
  int32_t flips;
};
