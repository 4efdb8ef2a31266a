/* Very large tensors work, and what is too large is refused, also in a small address space. */
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/platform/system.h"
#include "tensor/dtype.h"
#include "tensor/tensor.h"
#include "tests/support/session.h"
#include "tests/support/wire.h"

#define GIB (INT64_C(1) << 30)

typedef struct large_case {
    const char *formula, *expected;
} large_case;

/* x is [2049, 1024, 1024], and zero but for a 3 at the start and a 7 past element 2^31. Its other
 * pages are never written, and so take no memory. */
static void check_large(rn_dtype dtype, const large_case *cases, size_t count) {
    if (!full_run())
        skip_because("tensors of 2^31 elements are for scripts/test --full");
    if (rn_system_memory() < 12 * (uint64_t)GIB)
        skip_because("large tensors need 12 GiB of memory");
    rn_tensor *x;
    void *zeros = calloc((size_t)2049 << 20, rn_dtype_size(dtype));
    assert_ok(rn_tensor_wrap(dtype, 3, (int64_t[]){2049, 1024, 1024}, zeros, &x));
    rn_scalar_store(dtype, x->data, 0, rn_scalar_cast((rn_scalar){.i = 3}, RN_I64, dtype));
    rn_scalar_store(dtype, x->data, 2 * GIB + 1029,
                    rn_scalar_cast((rn_scalar){.i = 7}, RN_I64, dtype));
    for (size_t i = 0; i < count; i++) {
        rn_label source =
            rn_label_printf("input x: %s[a, b, c]; y = %s", rn_dtype_name(dtype), cases[i].formula);
        rn_session *session = session_for(source.text, "");
        rn_fetch y = {"y", NULL};
        print_message("%s\n", cases[i].formula);
        assert_ok(rn_session_run(session, &(rn_feed){"x", x}, 1, &y, 1));
        assert_tensor(y.tensor, cases[i].expected);
        rn_tensor_free(y.tensor);
        rn_session_free(session);
    }
    rn_tensor_free(x);
    free(zeros);
}

static void bytes_past_two_to_the_31(void **state) {
    static const large_case cases[] = {
        {"size(x, out_type=i64)", "2148532224"},
        {"argmax(reshape(x + 1, [-1]))", "2147484677"},
        {"reduce_sum(x, axis=0)[1, 5]", "7"},
        {"gather(reshape(x, [-1]), [2147484677, 0])", "[7, 3]"},
        {"argmax(reshape(concat([x[:1] * 0, x], 0), [-1]))", "2148533253"},
        {"argmax(reshape(transpose(x, [0, 2, 1]), [-1]))", "2147488769"},
        {"where(x > 5)", "[[2048, 1, 5]]"},
    };
    check_large(RN_U8, cases, RN_COUNT(cases));
}

static void floats_past_two_to_the_31(void **state) {
    static const large_case cases[] = {
        {"reduce_sum(x)", "10"},
        {"(reshape(x, [-1, 1024]) @ ones([1024, 1]))[-1023, 0]", "7"},
        {"conv2d(reshape(x, [1, 2049, 1024, 1024]), ones([1, 2, 1024, 1]), 2)[0, -1, 0, 0]", "7"},
        {"max_pool(reshape(x, [1, 2049, 1024, 1024]), [1, 64], [1, 64])[0, -1, 0, 5]", "7"},
    };
    check_large(RN_F32, cases, RN_COUNT(cases));
}

static struct rlimit normal_space;

static void cap_address_space(void) {
#ifdef SANITIZED
    skip_because("a sanitizer needs more address space than the cap leaves");
#endif
    require(!setrlimit(RLIMIT_AS, &(struct rlimit){2 * GIB, normal_space.rlim_max}));
}

static int lift_cap(void **state) {
    return setrlimit(RLIMIT_AS, &normal_space);
}

static void limits_are_named_under_the_cap(void **state) {
    static const char *const cases[][2] = {
        {"input x: f32[1, 1, 1, 1, 1, 1, 1, 1, 1]", "limit of 8"},
        {"input x: f32[1000000]; y = unstack(x)", "limit of 1000000 nodes"},
        {"y = zeros([1000000000, 1000000000])", "limit"},
        {"def a(x) { return x + x + x + x + x + x + x + x + x + x + x + x + x + x + x + x + x }\n"
         "def b(x) { return a(a(a(a(a(a(a(a(a(a(a(a(a(a(a(a(x)))))))))))))))) }\n"
         "def c(x) { return b(b(b(b(b(b(b(b(b(b(b(b(b(b(b(b(x)))))))))))))))) }\n"
         "def d(x) { return c(c(c(c(c(c(c(c(c(c(c(c(c(c(c(c(x)))))))))))))))) }\n"
         "def e(x) { return d(d(d(d(d(d(d(d(d(d(d(d(d(d(d(d(x)))))))))))))))) }\n"
         "input x: f32[3]; y = e(x)",
         "passes the limit of"},
    };
    cap_address_space();
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        rn_graph *graph;
        assert_fails(rn_graph_parse(cases[i][0], &graph), RN_LIMIT_EXCEEDED, cases[i][1]);
    }
}

static void a_run_past_the_cap_is_an_error(void **state) {
    cap_address_space();
    rn_session *session = session_for("input n: i64; y = cumsum(ones([n]))[-1]", "");
    assert_fails(run_status(session, "n=i64:600000000", "y"), RN_OUT_OF_MEMORY, "out of memory");
    assert_gives(session, "n=i64:5", "y", "5");
    rn_session_free(session);
}

static wire npy_claiming(const char *shape) {
    rn_label header =
        rn_label_printf("{'descr': '<f4', 'fortran_order': False, 'shape': %s}", shape);
    uint16_t length = (uint16_t)strlen(header.text);
    return WIRE(wire_raw("\x93NUMPY\1", 8), wire_raw(&length, 2), wire_raw(header.text, length));
}

static wire safetensors_claiming(const char *header) {
    uint64_t length = strlen(header);
    return WIRE(wire_raw(&length, 8), wire_raw(header, length));
}

/* Had the memory been asked for, the cap would have made it RN_OUT_OF_MEMORY. */
static void a_small_file_cannot_claim_much_memory(void **state) {
    cap_address_space();
    const wire files[] = {
        npy_claiming("(1000000000,)"),
        wire_raw("\x93NUMPY\2\0\xff\xff\xff\xff{", 13),
        safetensors_claiming("{\"w\": {\"dtype\": \"F32\", \"shape\": [1000000000], "
                             "\"data_offsets\": [0, 4000000000]}}"),
        wire_raw("\xff\xff\xff\xff\0\0\0\0{", 9),
        WIRE(wire_int(1, 1000000000), wire_int(2, 1), wire_float(4, 1)), /* ONNX's TensorProto */
    };
    for (size_t i = 0; i < RN_COUNT(files); i++) {
        rn_tensor *tensor;
        rn_status status = rn_tensor_load(wire_file(files[i]), NULL, &tensor);
        if (status != RN_BAD_FILE && status != RN_LIMIT_EXCEEDED)
            fail_test("file %zu gives status %d: %s", i, status, rn_error_message());
    }
}

int main(void) {
    getrlimit(RLIMIT_AS, &normal_space);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(limits_are_named_under_the_cap, lift_cap),
        cmocka_unit_test_teardown(a_run_past_the_cap_is_an_error, lift_cap),
        cmocka_unit_test_teardown(a_small_file_cannot_claim_much_memory, lift_cap),
        cmocka_unit_test(bytes_past_two_to_the_31), cmocka_unit_test(floats_past_two_to_the_31)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
