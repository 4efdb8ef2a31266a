/* Seeded calls of every op with arbitrary arguments end in a result or a plain error. */
#include <string.h>

#include "graph/op_table.h"
#include "tests/support/session.h"

#define PICK(state, pool) (pool)[random_between(state, 0, RN_COUNT(pool) - 1)]

static void append_integer(rn_text *text, uint64_t *state) {
    static const char *const small[] = {"0", "1", "1", "1", "2", "2", "3", "-1"};
    static const char *const odd[] = {"-2",
                                      "9",
                                      "2147483647",
                                      "4294967296",
                                      "36028797018963968",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "size(x)"};
    rn_text_printf(text, "%s", random_between(state, 0, 7) ? PICK(state, small) : PICK(state, odd));
}

static void append_integers(rn_text *text, uint64_t *state) {
    rn_text_printf(text, "[");
    for (int64_t left = random_between(state, 0, 4); left > 0; left--) {
        append_integer(text, state);
        rn_text_printf(text, "%s", left > 1 ? ", " : "");
    }
    rn_text_printf(text, "]");
}

/* Most ops want their tensors of one rank, so each may repeat the one before. */
static const char *chosen;

/* The kind of tensor without which the op refuses every call. */
static const char *usual_tensor(const rn_op_def *op) {
    static const char *const kinds[][2] = {
        {"1d", "x[:, :, None]"},           {"3d", "x[None, :, None, :, None]"},
        {"2d", "x[None, :, :, None]"},     {"pool", "x[None, :, :, None]"},
        {"resize", "x[None, :, :, None]"}, {"sgd", "reduce_sum(x) * w"},
        {"adam", "reduce_sum(x) * w"}};
    for (size_t i = 0; i < RN_COUNT(kinds); i++)
        if (strstr(op->name, kinds[i][0]))
            return kinds[i][1];
    return "x";
}

static void append_tensor(rn_text *text, const rn_param *param, rn_dtype dtype, uint64_t *state) {
    static const char *const tensors[] = {"x",
                                          "x",
                                          "x[0]",
                                          "x[0, 0]",
                                          "x[:0]",
                                          "x[:, :0]",
                                          "x[None, :, :, None]",
                                          "x[:, :, None, None]",
                                          "x[None, :, None, :, None]",
                                          "reshape(x, [1, 1, 1, 1, 1, 1, 2, 3])",
                                          "zeros([0, 1125899906842624])",
                                          "2",
                                          "1e30"};
    if (param->flags & RN_OWN_DTYPE)
        dtype = param->dtypes & RN_BOOLS ? RN_BOOL : param->dtypes & RN_INTEGERS ? RN_I64 : RN_F32;
    if (random_between(state, 0, 1))
        chosen = PICK(state, tensors);
    rn_text_printf(text, "cast(%s, %s)", chosen, rn_dtype_name(dtype));
}

static void append_choice(rn_text *text, const char *choices, uint64_t *state) {
    while (strchr(choices, '|') && random_between(state, 0, 2))
        choices = strchr(choices, '|') + 1;
    rn_text_printf(text, "'%.*s'", (int)strcspn(choices, "|"), choices);
}

static void append_argument(rn_text *text, const rn_param *param, rn_dtype dtype, uint64_t *state) {
    static const char *const words[][3] = {[RN_PARAM_REAL] = {"0", "-1.5", "1e300"},
                                           [RN_PARAM_FLAG] = {"true", "false", "true"},
                                           [RN_PARAM_DTYPE] = {"f16", "i64", "bool"},
                                           [RN_PARAM_STRING] = {"''", "'.'", "'...i,...->i'"}};
    rn_text_printf(text, "%s=", param->name);
    if (param->kind == RN_PARAM_TENSOR) {
        append_tensor(text, param, dtype, state);
    } else if (param->kind == RN_PARAM_TENSORS) {
        for (int i = 0; i < 2; i++) {
            rn_text_printf(text, "%s", i ? ", " : "[");
            append_tensor(text, param, dtype, state);
        }
        rn_text_printf(text, "]");
    } else if (param->kind == RN_PARAM_CHOICE || (param->choices && random_between(state, 0, 1))) {
        append_choice(text, param->choices, state);
    } else if (param->kind == RN_PARAM_INTS && random_between(state, 0, 2)) {
        append_integers(text, state);
    } else if (param->kind == RN_PARAM_INT || param->kind == RN_PARAM_INTS) {
        append_integer(text, state);
    } else {
        rn_text_printf(text, "%s", PICK(state, words[param->kind]));
    }
    rn_text_printf(text, ", ");
}

/* Whether the call gave a result. */
static bool try_call(size_t index, const rn_tensor *x, uint64_t *state) {
    const rn_op_def *op = rn_op_find(rn_op_name(index));
    rn_dtype dtype = RN_NO_DTYPE;
    while (!rn_op_accepts(index, dtype))
        dtype = (rn_dtype)random_between(state, RN_F16, RN_BOOL);
    chosen = usual_tensor(op);
    rn_text source = {0};
    rn_text_printf(&source, "input x: f32[%s]; var w = 1.0\ny = %s(",
                   random_between(state, 0, 1) ? "2, 3" : "m, n", op->name);
    for (const rn_param *param = op->params; param->name; param++)
        if (!param->default_value ||
            random_between(state, 0, RN_MAX(rn_op_param_count(op) / 3, 1)) == 0)
            append_argument(&source, param, dtype, state);
    rn_text_printf(&source, ")%s", op->results ? "[0]" : "");

    rn_graph *graph;
    rn_status status = rn_graph_parse(rn_text_chars(&source), &graph);
    if (!status) {
        rn_session *session =
            session_for(rn_text_chars(&source), "disable=cuda,openblas memory_limit=1M threads=1");
        rn_fetch y = {"y", NULL};
        status = rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1);
        rn_tensor_free(y.tensor);
        rn_session_free(session);
    }
    if (status == RN_INTERNAL)
        fail_test("%s\n%s", rn_text_chars(&source), rn_error_message());
    rn_graph_free(graph);
    rn_text_release(&source);
    return !status;
}

static void no_arguments_break_an_op(void **unused) {
    uint64_t state = 1;
    int calls = 0, results = 0;
    rn_tensor *x;
    assert_ok(rn_tensor_parse("[[0, 1, 2], [1, -1, 0]]", RN_F32, &x));
    for (size_t op = 0; rn_op_name(op); op++) {
        int count = rn_op_param_count(rn_op_find(rn_op_name(op)));
        for (int i = 0; i < count * count * (full_run() ? 200 : 8); i++, calls++)
            results += try_call(op, x, &state);
    }
    rn_tensor_free(x);
    /* Or it would be testing little but the parser. */
    assert_true(results > calls / 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_arguments_break_an_op)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
