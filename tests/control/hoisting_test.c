/* Input products leave a loop that reads every row, and stay in any other. */
#include "base/text.h"
#include "runtime/executor/executor.h"
#include "runtime/session.h"
#include "tests/control/ways.h"

#define FEEDS "x=[[[1.0, 2]], [[3, 4]], [[5, 6]]]; n=2"

/* Whether the program's one product comes before its loop. */
static bool is_hoisted(rn_session *session) {
    const rn_context *context = session->contexts.first;
    const rn_program *program = context->last_run->program;
    for (const rn_program_op *op = program->ops.items;; op++) {
        if (op->action && op->action->kind == RN_ACTION_ENTER_LOOP)
            return false;
        if (op->node->call.op == &rn_op_matmul)
            return true;
    }
}

static void check_place(rn_session *session, bool leaves, const char *term) {
    if (is_hoisted(session) != leaves)
        fail_test("the product of %s is %s the loop", term, leaves ? "inside" : "before");
}

/* The products of the rows by w are [21, 2], [43, 4] and [65, 6]. */
static void check(const char *test, const char *term, bool leaves, const char *sum) {
    rn_text source = {0};
    rn_text_printf(&source,
                   "input x: f32[t, 1, 2]; input n: i32\n"
                   "rows = tensor_list_from_tensor(x); turned = transpose(x, [1, 0, 2])\n"
                   "def more(i, h, w) { return %s }\n"
                   "def step(i, h, w) { return i + 1, 2 * h + (%s), w }\n"
                   "_, y, _ = while_loop(more, step, [0, zeros([1, 2]), [[1.0, 0], [10, 1]]])",
                   test, term);
    IN_EVERY_WAY(source.chars, GIVES(FEEDS, "y", sum), check_place(session, leaves, term));
    rn_text_release(&source);
}

#define ALL "i < shape(x)[0]"

static void a_row_is_found_however_it_is_read(void **state) {
    static const char *const terms[] = {
        "x[i] @ w",
        "gather(x, i) @ w",
        "turned[:, i] @ w",
        "strided_slice(turned, [0, i, 0], [0, i + 1, 0], [1, 1, 1], 5, 5, 0, 0, 2) @ w",
        "identity(tensor_list_get_item(rows, i, f32)) @ w",
        "matmul(x[i], transpose(identity(w)), transpose_b=true)"};
    for (size_t i = 0; i < RN_COUNT(terms); i++)
        check(ALL, terms[i], true, "[[235, 22]]");
}

static void a_bias_goes_along_unless_the_product_has_another_reader(void **state) {
    check(ALL, "x[i] @ w + w[1]", true, "[[305, 29]]");
    check(ALL, "x[i] @ w + cast([i, 1], f32)", true, "[[239, 29]]");
    IN_EVERY_WAY("input x: f32[t, 1, 2]; input n: i32; w = [[1.0, 0], [10, 1]]\n"
                 "def more(i, h) { return i < shape(x)[0] }\n"
                 "def step(i, h) { p = x[i] @ w; return i + 1, 2 * h + (p + [1.0, 2]) - p }\n"
                 "_, y = while_loop(more, step, [0, zeros([1, 2])])",
                 GIVES(FEEDS, "y", "[[7, 14]]"));
}

static void a_loop_that_may_skip_rows_keeps_its_products(void **state) {
    check("i < n", "x[i] @ w", false, "[[85, 8]]");
    check("i < 2", "x[i] @ w", false, "[[85, 8]]");
    check("(" ALL ") & (h[0, 0] < 50)", "x[i] @ w", false, "[[85, 8]]");
    check(ALL, "x[i * 0] @ w", false, "[[147, 14]]");
}

static void so_does_one_whose_product_is_not_of_a_row(void **state) {
    check(ALL, "x[i] @ (w * cast(i, f32))", false, "[[216, 20]]");
    check(ALL, "transpose(turned, [0, 2, 1])[:, :, i] @ w", false, "[[235, 22]]");
    check(ALL, "x[i][:, ::-1] @ w", false, "[[172, 15]]");
}

/* The products of all the steps would take 80 MiB. */
static void products_that_would_take_much_memory_stay_in_the_loop(void **state) {
    rn_session *session =
        session_for("input n: i32; x = ones([20, 1024, 1]) * cast(n, f32)\n"
                    "def more(i, h) { return i < 20 }\n"
                    "def step(i, h) { return i + 1, h + x[i] @ ones([1, 1024]) }\n"
                    "_, h = while_loop(more, step, [0, zeros([1024, 1024])])\n"
                    "y = reduce_min(h)",
                    "memory_limit=32MiB");
    GIVES("n=2", "y", "40");
    assert_true(is_hoisted(session)); /* in the program, though not in its plans */
    rn_session_free(session);
}

static void an_index_past_the_rows_is_still_an_error(void **state) {
    IN_EVERY_WAY("input x: f32[t, 1, 2]; input n: i32\n"
                 "def more(i, h) { return i < shape(x)[0] + 1 }\n"
                 "def step(i, h) { return i + 1, h + gather(x, i) @ ones([2, 2]) }\n"
                 "_, y = while_loop(more, step, [0, zeros([1, 2])])",
                 REFUSES(FEEDS, "y", "index 3"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_is_found_however_it_is_read),
        cmocka_unit_test(a_bias_goes_along_unless_the_product_has_another_reader),
        cmocka_unit_test(a_loop_that_may_skip_rows_keeps_its_products),
        cmocka_unit_test(so_does_one_whose_product_is_not_of_a_row),
        cmocka_unit_test(products_that_would_take_much_memory_stay_in_the_loop),
        cmocka_unit_test(an_index_past_the_rows_is_still_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
