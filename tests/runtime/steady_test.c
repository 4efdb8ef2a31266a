/* A steady run allocates nothing. malloc is interposed for the whole process, so that the C library
 * and OpenBLAS are counted too. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"
#include "tests/support/session.h"

static atomic_long allocations;
static atomic_size_t allocated_bytes; /* by calloc, which makes the tables of a graph's nodes */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
 */
#if defined(__GLIBC__) && !defined(SANITIZED)
#define CAN_COUNT true
#define INTERPOSE(name, real, parameters, arguments) \
    void *real parameters;                           \
    void *name parameters {                          \
        allocations++;                               \
        return real arguments;                       \
    }
INTERPOSE(malloc, __libc_malloc, (size_t size), (size))
INTERPOSE(realloc, __libc_realloc, (void *memory, size_t size), (memory, size))
INTERPOSE(aligned_alloc, __libc_memalign, (size_t alignment, size_t size), (alignment, size))

void *__libc_calloc(size_t count, size_t size);
void *calloc(size_t count, size_t size) {
    allocations++;
    allocated_bytes += count * size;
    return __libc_calloc(count, size);
}

int posix_memalign(void **out, size_t alignment, size_t size) {
    *out = aligned_alloc(alignment, size);
    return !*out;
}
#else
#define CAN_COUNT false
#endif
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-inconsistent-declaration-parameter-name)
 */

static const char source[] =
    "input x: f32[n, 256]\n"
    "w = sin(reshape(range(0.0, 65536.0), [256, 256]))\n"
    "dense = softmax(relu(x @ w + 1))\n"
    "gram = matmul(x, x, transpose_b=true)\n"
    "image = conv2d(reshape(x, [-1, 8, 8, 4]), ones([3, 3, 4, 16]), 1, 'SAME')\n"
    "pooled = max_pool(image, 2, 2, 'VALID')\n"
    "best, at = top_k(x, 3)\n"
    "found = where(x == 0)\n"
    "var v = zeros([256])\n"
    "step = assign_add(v, reduce_mean(x, axis=0) + random_normal([256]))\n"
    "rows = tensor_list_from_tensor(x)\n"
    "def more(i, h, all) { return i < shape(x)[0] }\n"
    "def scan(i, h, all) {\n"
    "  next = cond(i % 2 == 0, tanh, abs, h + tensor_list_get_item(rows, i, f32, [256]) * x[i:i + "
    "1][0])\n"
    "  return i + 1, next, tensor_list_set_item(all, i, next)\n"
    "}\n"
    "_, _, all = while_loop(more, scan, [0, zeros([256]), tensor_list()])\n"
    "scanned = tensor_list_stack(all, f32)\n";

/* Goes between two programs and two batch sizes. */
static void run_round(rn_session *session, rn_tensor *const *batches, rn_fetch *fetches) {
    for (int i = 0; i < 2; i++) {
        assert_ok(rn_session_run(session, &(rn_feed){"x", batches[i]}, 1, fetches, 4));
        assert_ok(rn_session_run(session, &(rn_feed){"x", batches[i]}, 1, fetches + 4, 3));
    }
}

static void check_steady(const char *settings) {
    if (!CAN_COUNT)
        skip_because("malloc cannot be interposed in this build");
    rn_session *session = session_for(source, settings);
    rn_fetch fetches[] = {{"dense", NULL}, {"gram", NULL}, {"pooled", NULL}, {"at", NULL},
                          {"found", NULL}, {"step", NULL}, {"scanned", NULL}};
    rn_tensor *batches[2];
    assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){300, 256}, &batches[0]));
    assert_ok(rn_tensor_create(RN_F32, 2, (int64_t[]){7, 256}, &batches[1]));
    long before = allocations;
    for (int i = 0; i < 3; i++)
        run_round(session, batches, fetches);
    assert_true(allocations > before); /* so the count works */
    before = allocations;
    for (int i = 0; i < 10; i++)
        run_round(session, batches, fetches);
    assert_int_equal(allocations - before, 0);
    for (size_t i = 0; i < 7; i++)
        rn_tensor_free(fetches[i].tensor);
    for (size_t i = 0; i < 2; i++)
        rn_tensor_free(batches[i]);
    rn_session_free(session);
}

static void on_one_thread(void **state) {
    (void)state;
    check_steady("threads=1");
}

static void on_the_pool(void **state) {
    (void)state;
    check_steady("threads=2 blas=builtin");
}

static void on_openblas_where_it_is_chosen(void **state) {
    (void)state;
    check_steady("threads=2 blas=auto");
}

/* The two batch sizes go to different devices. */
static void with_cost_placement(void **state) {
    (void)state;
    check_steady("sim_gpus=1 disable=none placement=cost");
}

/* The numbers of steps differ in how often the lists are collected. */
static void in_a_loop_that_overwrites_a_list(void **state) {
    (void)state;
    for (int steps = 20; steps <= 100; steps += 20) {
        rn_session *session = session_for(
            "input n: i32; def more(i, list) { return i < n }\n"
            "def write(i, list) { return i + 1, tensor_list_set_item(list, i % 9, i) }\n"
            "_, list = while_loop(more, write, [0, tensor_list()]); y = tensor_list_length(list)",
            "threads=1");
        rn_tensor *n;
        rn_fetch y = {"y", NULL};
        assert_ok(rn_tensor_wrap(RN_I32, 0, NULL, &steps, &n));
        assert_ok(rn_session_run(session, &(rn_feed){"n", n}, 1, &y, 1));
        long before = allocations;
        assert_ok(rn_session_run(session, &(rn_feed){"n", n}, 1, &y, 1));
        assert_int_equal(allocations - before, 0);
        assert_tensor(y.tensor, "9");
        rn_tensor_free(n);
        rn_tensor_free(y.tensor);
        rn_session_free(session);
    }
}

/* What it takes to initialise, get and set one of that many variables. */
static size_t bytes_for_one_variable(int count) {
    rn_text variables = {0};
    for (int i = 0; i < count; i++)
        rn_text_printf(&variables, "var w%d = ones([4]) * %d\n", i, i + 2);
    rn_session *session = session_for(variables.chars, "threads=1");
    rn_tensor *value;
    size_t before = allocated_bytes;
    assert_ok(rn_session_get_variable(session, "w1", &value));
    assert_ok(rn_session_set_variable(session, "w0", value));
    size_t bytes = allocated_bytes - before;
    rn_tensor_free(value);
    rn_session_free(session);
    rn_text_release(&variables);
    return bytes;
}

static void a_call_on_one_variable_costs_little_more_in_a_large_graph(void **state) {
    (void)state;
    if (!CAN_COUNT)
        skip_because("malloc cannot be interposed in this build");
    size_t small = bytes_for_one_variable(2);
    assert_in_range(bytes_for_one_variable(3000), small / 2, small + 16384);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(on_one_thread),
        cmocka_unit_test(on_the_pool),
        cmocka_unit_test(with_cost_placement),
        cmocka_unit_test(in_a_loop_that_overwrites_a_list),
        cmocka_unit_test(a_call_on_one_variable_costs_little_more_in_a_large_graph),
        cmocka_unit_test(on_openblas_where_it_is_chosen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
