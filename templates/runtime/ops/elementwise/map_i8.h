/* Elementwise functions with quantized operands. */
#pragma once

#include "runtime/ops/elementwise/map_plan.h"

/* Finishes a plan whose operands, quants and broadcast are set. It completes the signature's kind. */
at_status quantized_map_choose(struct map_plan *plan, const at_elementwise_desc *desc, struct signature *signature);
