/* The routes of integer products on the doubles, bit for bit against the reference kernels. */
#include "tests/cuda/rig.h"
#include "tests/doubles/use.h"
#include "tests/support/check.h"
#include "tests/support/integer_case.h"

static rig r;

static void expect(kernel_case *c, const char *kernel) {
    case_result result = check_case(r.gpu, c);
    if (!result.supported)
        fail_test("case %d is refused, and the log says: %s", (int)c->seed, r.log);
    assert_contains(result.kernel, kernel);
    case_release(c);
}

/* Each case has an epilogue of its own, and so is one more kernel to compile. */
static void check_seeds(void (*make)(kernel_case *c, uint64_t seed), const char *kernel) {
    for (uint64_t seed = 0; seed < (full_run() ? 12 : 1); seed++) {
        kernel_case c;
        make(&c, seed);
        expect(&c, kernel);
    }
}

static void products_and_convolutions_are_exact(void **state) {
    rig_open_doubles(&r, "13");
    check_seeds(case_integer_product, "NVRTC integer gem");
    check_seeds(case_integer_conv, "NVRTC integer g");
    check_seeds(case_integer_depthwise, "NVRTC integer grouped convolution");
    rig_close(&r);
}

/* The lengths give vectors of 16, 4 and 1 bytes, and the offsets keep to them. */
static void few_rows_get_a_warp_for_each_output(void **state) {
    static const int64_t lengths[] = {1040, 132, 37};
    rig_open_doubles(&r, "13");
    for (size_t i = 0; i < (full_run() ? 12 : 1); i++) {
        int64_t m = 1 + (int64_t)i % 4, n = 7, k = lengths[i % RN_COUNT(lengths)];
        rn_dtype a = i % 2 ? RN_U8 : RN_I8, b = i < 6 ? RN_U8 : RN_I8;
        kernel_case c;
        case_begin(&c, RN_INTEGER_MATMUL, i);
        c.desc.matmul = (rn_matmul_desc){
            .m = m, .n = n, .k = k, .a = {{16}, k, false}, .b = {{32}, k + 16, true}};
        case_add_input(&c, a, 16 + m * k, VALUES_ANY);
        case_add_input(&c, b, 32 + n * (k + 16), VALUES_ANY);
        case_add_input(&c, a, 1, VALUES_ANY);
        case_add_input(&c, b, i % 5 ? n : 1, VALUES_ANY);
        case_add_output(&c, RN_I32, m * n);
        expect(&c, "NVRTC integer gemv");
    }
    rig_close(&r);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(products_and_convolutions_are_exact),
                                       cmocka_unit_test(few_rows_get_a_warp_for_each_output)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
