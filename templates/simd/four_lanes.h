/* What the 128-bit ISAs share: their types, and partial access without masks. */
#pragma once

#define LANES 4
#define FAST_PARTIAL_ACCESS 0

typedef float vf32 __attribute__((vector_size(16)));
typedef int32_t vi32 __attribute__((vector_size(16)));
typedef uint32_t vu32 __attribute__((vector_size(16)));
typedef uint8_t vu8 __attribute__((vector_size(16)));
typedef vi32 vmask;

INLINE vf32 vf32_splat(float x) { return (vf32){x, x, x, x}; }

/* The first `count` lanes, 0 < count < LANES, and no byte beyond. Other lanes load as zero. */
INLINE vf32 vf32_load_first(const float *from, size_t count) {
  return (vf32){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}

INLINE void vf32_store_first(float *to, vf32 x, size_t count) {
  to[0] = x[0];
  if (count > 1) to[1] = x[1];
  if (count > 2) to[2] = x[2];
}

/* Comparisons are false where an operand is NaN. */
INLINE vmask vf32_less(vf32 a, vf32 b) { return a < b; }
INLINE vmask vf32_less_equal(vf32 a, vf32 b) { return a <= b; }
INLINE vmask vf32_equal(vf32 a, vf32 b) { return a == b; }

/* Transposes LANES vectors as the rows of a square. */
INLINE void vf32_transpose(vf32 rows[LANES]) {
  for (int stage = 0; stage < 2; stage++) {
    const vf32 a = rows[0], b = rows[1], c = rows[2], d = rows[3];
    rows[0] = (vf32){a[0], c[0], a[1], c[1]};
    rows[1] = (vf32){a[2], c[2], a[3], c[3]};
    rows[2] = (vf32){b[0], d[0], b[1], d[1]};
    rows[3] = (vf32){b[2], d[2], b[3], d[3]};
  }
}
