/* The functions of the custom ops that tests use. */
#include "tests/support/custom_ops.h"

#include <math.h>
#include <string.h>

#define ELEMENTS(type, tensor) ((type *)rn_tensor_data(tensor))

static const char *power(void *context, const rn_tensor *const *in, rn_tensor *const *out) {
    for (size_t i = 0; i < rn_tensor_count(out[0]); i++) {
        if (ELEMENTS(float, in[0])[i] < 0)
            return "x is 100%s negative";
        ELEMENTS(float, out[0])
        [i] = (float)pow(ELEMENTS(float, in[0])[i], *ELEMENTS(double, in[1]));
    }
    return NULL;
}

enum { X, WEIGHTS, PICKS, START, NEGATE, LABEL };

static const char *shape_stats(void *context, const rn_tensor *const *in, int result, int *rank,
                               int64_t *dims) {
    if (rn_tensor_data(in[X]))
        return "a shape rule saw data";
    if (*rank != 1)
        return "x must be a vector";
    *rank = result;
    dims[0] = in[PICKS] ? rn_tensor_dims(in[PICKS])[0] : 0;
    return NULL;
}

/* The total is start + sum(x * weights) + strlen(label), and `picked` is x[picks]. */
static const char *stats(void *context, const rn_tensor *const *in, rn_tensor *const *out) {
    float total = (float)*ELEMENTS(int64_t, in[START]) + (float)strlen(ELEMENTS(char, in[LABEL]));
    for (size_t i = 0; i < rn_tensor_count(in[X]); i++)
        total += ELEMENTS(float, in[X])[i] * (in[WEIGHTS] ? ELEMENTS(float, in[WEIGHTS])[i] : 1);
    *ELEMENTS(float, out[0]) = *ELEMENTS(bool, in[NEGATE]) ? -total : total;
    for (size_t i = 0; i < rn_tensor_count(out[1]); i++)
        ELEMENTS(int32_t, out[1])
    [i] = (int32_t)ELEMENTS(float, in[X])[ELEMENTS(int64_t, in[PICKS])[i]];
    return NULL;
}

static const char *shape_head(void *context, const rn_tensor *const *in, int result, int *rank,
                              int64_t *dims) {
    dims[0] = *ELEMENTS(uint8_t, in[1]);
    return NULL;
}

static const char *shape_careless(void *context, const rn_tensor *const *in, int result, int *rank,
                                  int64_t *dims) {
    dims[0] += 1;
    return NULL;
}

static const char *head(void *context, const rn_tensor *const *in, rn_tensor *const *out) {
    for (size_t i = 0; i < rn_tensor_count(out[0]); i++)
        ELEMENTS(float, out[0])[i] = i < rn_tensor_count(in[0]) ? ELEMENTS(float, in[0])[i] : 0;
    return NULL;
}

rn_status add_test_op(rn_custom_ops *ops, int index) {
    static const struct {
        const char *signature;
        rn_shape_rule *shape_rule;
        rn_cpu_function *function;
        const char *gradient;
    } rows[TEST_OP_COUNT] = {
        {"power(x: f32, n: float = 2)", NULL, power, "x=dresult * n * power(x, n - 1)"},
        {"Stats(x: f32|f64, weights = none, picks: ints = none, start: int = -1,\n"
         "      negate: flag = false, label: string = '1') -> total, picked: i32",
         shape_stats, stats, "weights=dtotal * x"},
        {"head(x: f32, count: const u8)", shape_head, head, "x=none"},
        {"careless(x: f32)", shape_careless, head, NULL}};
    return rn_custom_ops_add(ops, rows[index].signature, rows[index].shape_rule,
                             rows[index].function, rows[index].gradient, NULL);
}

rn_custom_ops *test_ops(void) {
    rn_custom_ops *ops;
    assert_ok(rn_custom_ops_create(&ops));
    for (int i = 0; i < TEST_OP_COUNT; i++)
        assert_ok(add_test_op(ops, i));
    return ops;
}
