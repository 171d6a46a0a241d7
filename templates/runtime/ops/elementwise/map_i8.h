/* Elementwise functions with quantized operands. */
#pragma once

#include "runtime/ops/elementwise/map_plan.h"

/* Finishes a plan whose operands, quants and broadcast are set. `function` is the float32 kernel. */
at_status quantized_map_choose(struct map_plan *plan, const at_elementwise_desc *desc, struct elementwise_key *key,
                               const struct map_kernel *function);
