/* Copies runs of an input into rows of A, with the TERMS and load_terms of one kind of cell. */
#pragma once

enum { TERMS_PER_VECTOR = TERMS * LANES };

INLINE void gather_runs(const struct a_runs r, const bool is_signed) {
  uint8_t spare[BYTES];
  const size_t vectors = (r.terms + TERMS_PER_VECTOR - 1) / TERMS_PER_VECTOR;
  char *to = r.to;
  if (!r.from) {
    vu8_store(spare, vu8_splat(r.zero_point));
    const vi32 padding = load_terms(spare, is_signed);
    for (size_t row = 0; row < r.rows; row++, to += r.to_stride)
      for (size_t i = 0; i < vectors; i++) vi32_store(to + i * BYTES, padding);
    return;
  }
  for (size_t row = 0; row < r.rows; row++, to += r.to_stride) {
    const uint8_t *from = r.from + row * r.from_stride;
    const bool near_end = (size_t)(r.end - from) < vectors * TERMS_PER_VECTOR;
    size_t i = 0;
    for (; i < vectors - near_end; i++) {
      vi32 terms = load_terms(from + i * TERMS_PER_VECTOR, is_signed);
      KEEP_IN_REGISTER(terms); /* or the loop may become a call to memcpy */
      vi32_store(to + i * BYTES, terms);
    }
    if (__builtin_expect(!near_end, true)) continue;
    vu8_store(spare, vu8_splat(0));
    __builtin_memcpy(spare, from + i * TERMS_PER_VECTOR, r.terms - i * TERMS_PER_VECTOR);
    vi32_store(to + i * BYTES, load_terms(spare, is_signed));
  }
}

static void gather(const struct a_runs *runs) {
  if (runs->is_signed)
    gather_runs(*runs, true);
  else
    gather_runs(*runs, false);
}
