#include "runtime/ops/common/lookup.h"

#include <math.h>
#include <string.h>

static double identity(double x) { return x; }
static double negative(double x) { return -x; }
static double square(double x) { return x * x; }
static double reciprocal(double x) { return 1 / x; }
static double rsqrt_of(double x) { return 1 / sqrt(x); }
static double relu(double x) { return fmax(x, 0); }
static double relu6(double x) { return fmin(relu(x), 6); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static double silu(double x) { return x * sigmoid(x); }
static double gelu(double x) { return x / 2 * erfc(-x * M_SQRT1_2); }
static double gelu_tanh(double x) { return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x)); }
static double hardsigmoid(double x) { return relu6(x + 3) / 6; }
static double hardswish(double x) { return x * hardsigmoid(x); }
static double softplus(double x) { return relu(x) + log1p(exp(-fabs(x))); }

static const struct {
  const char *name;
  double (*value)(double);
} functions[] = {
    {"abs", fabs},         {"negative", negative}, {"square", square},       {"reciprocal", reciprocal},
    {"sqrt", sqrt},        {"rsqrt", rsqrt_of},    {"floor", floor},         {"ceil", ceil},
    {"round", rint},       {"trunc", trunc},       {"exp", exp},             {"expm1", expm1},
    {"log", log},          {"log2", log2},         {"log10", log10},         {"log1p", log1p},
    {"sin", sin},          {"cos", cos},           {"tan", tan},             {"asin", asin},
    {"acos", acos},        {"atan", atan},         {"sinh", sinh},           {"cosh", cosh},
    {"tanh", tanh},        {"erf", erf},           {"relu", relu},           {"relu6", relu6},
    {"sigmoid", sigmoid},  {"silu", silu},         {"gelu", gelu},           {"gelu_tanh", gelu_tanh},
    {"softplus", softplus}, {"hardswish", hardswish}, {"hardsigmoid", hardsigmoid},
};

static void tabulate(uint8_t table[256], double (*value)(double), const at_quant *input, const at_quant *output) {
  for (int byte = 0; byte < 256; byte++)
    table[byte] = quantize_exactly(value(dequantize_exactly((uint8_t)byte, input)), output);
}

void fill_identity_table(uint8_t table[256], const at_quant *input, const at_quant *output) {
  tabulate(table, identity, input, output);
}

void fill_table(uint8_t table[256], const char *function, const struct map_kernel *kernel, const at_quant *input,
                const at_quant *output) {
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
    if (!strcmp(functions[i].name, function)) {
      tabulate(table, functions[i].value, input, output);
      return;
    }
  float values[256];
  for (int byte = 0; byte < 256; byte++) values[byte] = (float)dequantize_exactly((uint8_t)byte, input);
  const struct map_input all = {values, 0};
  kernel->run(&(struct map_args){.rows = 1, .columns = 256, .inputs = &all, .output = values});
  for (int byte = 0; byte < 256; byte++) table[byte] = quantize_exactly(values[byte], output);
}
