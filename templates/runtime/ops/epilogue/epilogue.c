#include "runtime/ops/epilogue/epilogue.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kernels/elementwise/map.h"

static at_status clamp_to(struct activation *activation, float low, float high) {
  if (!(low <= high)) return invalid("activation clips to [%g, %g], expected low <= high", low, high);
  activation->clamps = true;
  activation->low = low;
  activation->high = high;
  return AT_OK;
}

at_status activation_resolve(struct activation *activation, const at_activation *description) {
  *activation = (struct activation){.low = -INFINITY, .high = INFINITY};
  const char *name = description->name;
  if (!name) return AT_OK;
  const size_t parameters = !strcmp(name, "clip") ? 2 : !strcmp(name, "leaky_relu");
  const struct map_kernel *function = map_function(name);
  if (!function || function->arity != 1 + parameters || strlen(name) >= sizeof activation->name)
    return invalid("activation is \"%s\", expected a unary function, \"clip\" or \"leaky_relu\"", name);
  strcpy(activation->name, name);
  memcpy(activation->parameters, description->parameters, parameters * sizeof(float));

  if (!strcmp(name, "relu")) return clamp_to(activation, 0, INFINITY);
  if (!strcmp(name, "relu6")) return clamp_to(activation, 0, 6);
  if (!strcmp(name, "clip")) return clamp_to(activation, activation->parameters[0], activation->parameters[1]);
  activation->function = function;
  return AT_OK;
}

void activation_apply(const struct activation *activation, float *values, size_t rows, size_t columns,
                      size_t stride) {
  const bool dense = columns == stride;
  const struct map_input inputs[] = {{values, stride}, {activation->parameters, 0}};
  activation->function->run(&(struct map_args){
      .rows = dense ? 1 : rows,
      .columns = dense ? rows * columns : columns,
      .inputs = inputs,
      .scalars = activation->function->arity == 2 ? 1 << 1 : 0,
      .output = values,
      .output_stride = stride,
  });
}

const char *activation_text(const struct activation *activation, char text[ACTIVATION_TEXT_SIZE]) {
  uint32_t bits[2]; /* printed decimals would depend on the locale */
  memcpy(bits, activation->parameters, sizeof bits);
  snprintf(text, ACTIVATION_TEXT_SIZE, "%s(%x,%x)", activation->name, bits[0], bits[1]);
  return text;
}
