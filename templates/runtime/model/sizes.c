#include "runtime/model/sizes.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { TEXT_SIZE = 400 };

union bits {
  uint32_t integer;
  float real;
};

static float real(int64_t bits) { return (union bits){.integer = (uint32_t)bits}.real; }
static int64_t bits(float value) { return (union bits){.real = value}.integer; }

static int64_t evaluate(enum size_op op, int64_t a, int64_t b, int64_t c, bool *overflows) {
  int64_t result = 0;
  switch (op) {
    case SIZE_ADD: *overflows |= __builtin_add_overflow(a, b, &result); break;
    case SIZE_MULTIPLY: *overflows |= __builtin_mul_overflow(a, b, &result); break;
    case SIZE_DIVIDE:
      *overflows |= a == INT64_MIN && b == -1;
      return !b || *overflows ? 0 : a / b - (a % b && (a < 0) != (b < 0));
    case SIZE_MINIMUM: return min_int(a, b);
    case SIZE_MAXIMUM: return max_int(a, b);
    case SIZE_IS_POSITIVE: return a > 0;
    case SIZE_IS_ZERO: return a == 0;
    case SIZE_SELECT: return a ? b : c;
    case SIZE_TO_FLOAT: return bits((float)a);
    case SIZE_FROM_FLOAT: return fabsf(real(a)) < (float)LARGEST_SIZE ? (int64_t)real(a) : LARGEST_SIZE;
    case SIZE_FLOAT_ADD: return bits(real(a) + real(b));
    case SIZE_FLOAT_SUBTRACT: return bits(real(a) - real(b));
    case SIZE_FLOAT_MULTIPLY: return bits(real(a) * real(b));
    case SIZE_FLOAT_DIVIDE: return bits(real(a) / real(b));
    case SIZE_FLOAT_FLOOR: return bits(floorf(real(a)));
    case SIZE_FLOAT_CEIL: return bits(ceilf(real(a)));
    case SIZE_FLOAT_SQRT: return bits(sqrtf(real(a)));
  }
  return result;
}

at_status evaluate_sizes(int64_t *table, const struct instruction *instructions, size_t count) {
  bool overflows = false;
  for (size_t i = 0; i < count; i++) {
    const struct instruction *each = &instructions[i];
    table[each->result] = evaluate(each->op, table[each->a], table[each->b], table[each->c], &overflows);
  }
  return overflows ? invalid("the sizes are too large") : AT_OK;
}

static at_status refuse(const int64_t *table, const struct requirement *requirement) {
  char text[TEXT_SIZE + 32], *end = text;
  const slot *shown = requirement->shown;
  for (const char *next = requirement->text; *next && end < text + TEXT_SIZE; next++)
    if (*next == '{')
      end += sprintf(end, "%" PRId64, table[*shown++]), next++;
    else
      *end++ = *next;
  return blame_node(invalid("%.*s", (int)(end - text), text), requirement->node);
}

at_status check_requirements(const int64_t *table, const struct requirement *requirements, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (!table[requirements[i].condition]) return refuse(table, &requirements[i]);
  return AT_OK;
}

at_status blame_node(at_status status, const char *name) {
  if (status == AT_OK) return AT_OK;
  char cause[TEXT_SIZE];
  snprintf(cause, sizeof cause, "%.*s", TEXT_SIZE - 1, at_last_error());
  return fail(status, "the node '%.*s': %s", TEXT_SIZE, name, cause);
}
