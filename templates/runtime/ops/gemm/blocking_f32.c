/* Fits a variant's tile and cache blocks to the shape at hand, which need not be the one it won on. */
#include "runtime/ops/gemm/gemm_f32.h"

void blocking_init(struct blocking *blocking, const struct isa *isa, const struct variant *variant, size_t rows,
                   size_t columns, size_t taps, size_t depth, unsigned needs) {
  const struct microkernels *kernels = variant->kernel, *last_kernels = kernels;
  const size_t nr = kernels->columns, left_over = columns % nr, panels = divide_up(columns, nr);
  if (left_over) last_kernels = isa->edge_kernels[(left_over - 1) / isa->lanes];
  const size_t mr = min_size(variant->mr, min_size(kernels->max_rows, last_kernels->max_rows));
  const size_t kc = variant->kc;

  struct blocking b = {
      .isa = isa,
      .columns = columns,
      .taps = taps,
      .depth = depth,
      .kernels = kernels,
      .last_kernels = last_kernels,
      .mr = mr,
      .nr = nr,
      .panels = panels,
      .block_taps = even_block(taps, max_size(1, kc / max_size(depth, 1))),
      .block_depth = depth <= kc ? max_size(depth, 1) : round_up(even_block(depth, kc), 16),
      .block_tiles = min_size(variant->mc, max_size(1, rows)),
      .block_panels = even_block(panels, variant->nc),
      .pack_a = variant->pack_a,
      .pack_b = (needs & MUST_PACK_B) || ((needs & MAY_PACK_B) && variant->pack_b),
      .split = variant->split,
  };

  /* Even a B that is used in place has a last panel packed if it ends within a vector. */
  const size_t packed_columns = b.pack_b             ? b.block_panels * nr + isa->lanes
                                : needs & MAY_PACK_B ? last_kernels->columns
                                                     : 0;
  const size_t runs = min_size(b.block_tiles * mr, rows) * b.block_taps;
  const size_t copied_floats = b.pack_a || (needs & COPIES_A) ? runs * copy_stride(b.block_depth) : 0;
  b.pointers_offset = round_up((b.block_tiles + 1) * sizeof(struct tile_place), CACHE_LINE);
  b.a_offset = b.pointers_offset + round_up(runs * sizeof(float *), CACHE_LINE);
  b.b_offset = b.a_offset + copied_floats * sizeof(float);
  b.scratch_bytes = b.b_offset + packed_columns * b.block_taps * b.block_depth * sizeof(float);
  *blocking = b;
}

double gemm_work(const struct isa *isa, double rows, double columns, double k) {
  /* A vector of B that comes from beyond L1 costs as much as several multiplies. */
  enum { FETCH_COST = 6 };
  return (rows + FETCH_COST) * (k + FETCH_COST) * (columns / isa->lanes + 0.5);
}
