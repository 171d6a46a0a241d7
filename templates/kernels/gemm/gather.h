/* Copies runs of an input into rows of A, with the KR and load_a of one kind of kgroup. */
#pragma once

enum { K_PER_VECTOR = KR * LANES, A_ELEMENT_BYTES = KGROUP_BYTES / KR };

INLINE char *pad_run(char *to, size_t k, vi32 padding) {
  for (size_t i = 0; i < k; i += K_PER_VECTOR) vi32_store(to + i * A_ELEMENT_BYTES, padding);
  return to + k * A_ELEMENT_BYTES;
}

INLINE void copy_vectors(char *to, const uint8_t *from, size_t vectors, const int quarters, const bool is_signed) {
  for (size_t i = 0; i < vectors; i++) {
    vi32 k = load_a(from + i * K_PER_VECTOR, is_signed);
    KEEP_IN_REGISTER(k); /* or the loop may become a call to memcpy */
    vu8_store_quarters(to + i * BYTES, (vu8)k, 0, quarters);
  }
}

/* Takes the rows that are well within the array off `r`. They have no padding. */
INLINE void copy_plain_rows(struct a_runs *r, size_t vectors, const int quarters, const bool is_signed) {
  const ptrdiff_t reach = (r->runs - 1) * r->run_stride + vectors * K_PER_VECTOR;
  for (; r->rows && r->end - r->from >= reach; r->rows--, r->from += r->from_stride, r->to += r->to_stride)
    for (size_t run = 0; run < r->runs; run++)
      copy_vectors(r->to + run * r->k * A_ELEMENT_BYTES, r->from + run * r->run_stride, vectors, quarters, is_signed);
}

INLINE void gather_runs(struct a_runs r, const bool is_signed) {
  const size_t vectors = (r.k + K_PER_VECTOR - 1) / K_PER_VECTOR;
  uint8_t spare[BYTES];
  vu8_store(spare, vu8_splat(r.zero_point));
  const vi32 padding = load_a(spare, is_signed);
  if (!r.from) {
    for (size_t row = 0; row < r.rows; row++) pad_run(r.to + row * r.to_stride, r.k, padding);
    return;
  }
  /* A short run stores a part of a vector, since a whole one would straddle two cache lines. */
  if (!r.before && !r.after) {
    if (4 * r.k <= K_PER_VECTOR)
      copy_plain_rows(&r, 1, 1, is_signed);
    else if (2 * r.k <= K_PER_VECTOR)
      copy_plain_rows(&r, 1, 2, is_signed);
    else
      copy_plain_rows(&r, vectors, 4, is_signed);
  }
  for (size_t row = 0; row < r.rows; row++) {
    char *to = r.to + row * r.to_stride;
    const uint8_t *from = r.from + row * r.from_stride;
    for (size_t run = 0; run < r.runs; run++, from += r.run_stride) {
      const size_t whole = vectors - ((size_t)(r.end - from) < vectors * K_PER_VECTOR);
      to = pad_run(to, r.before, padding);
      copy_vectors(to, from, whole, 4, is_signed);
      if (__builtin_expect(whole < vectors, false)) {
        __builtin_memcpy(spare, from + whole * K_PER_VECTOR, r.k - whole * K_PER_VECTOR);
        copy_vectors(to + whole * BYTES, spare, 1, 4, is_signed);
      }
      to = pad_run(to + r.k * A_ELEMENT_BYTES, r.after, padding);
    }
  }
}

static void gather(const struct a_runs *runs) {
  if (runs->is_signed)
    gather_runs(*runs, true);
  else
    gather_runs(*runs, false);
}
