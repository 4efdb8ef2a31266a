/* Integer products, convolutions and requantisation, bit for bit against the reference kernels. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/cpu/support.h"
#include "tests/support/integer_case.h"

typedef struct instruction_set {
    const char *name;
    const rn_cpu_isa *isa;
    const rn_cpu_integer_isa *integer_isa;
} instruction_set;

extern const rn_cpu_integer_isa emulated_avx_vnni, emulated_avx512_vnni;

static int case_count(int quick) {
    return getenv("RUNNEL_TEST_FULL") ? 10 * quick : quick;
}

/* Checks the case on one thread or three, and that a kernel of that name ran it. */
static void check(const instruction_set *set, kernel_case *c, const char *name) {
    test_cpu cpu;
    open_cpu(&cpu, set->isa, (rn_device_config){.threads = c->seed % 2 ? 1 : 3});
    ((rn_cpu *)cpu.device)->integer_isa = set->integer_isa;
    check_reads(&cpu, c);
    assert_contains(finish_case(&cpu, c).kernel, name);
    close_cpu(&cpu);
}

static void check_seeds(const instruction_set *set, void (*make)(kernel_case *, uint64_t),
                        int count, const char *name) {
    for (int seed = 0; seed < case_count(count); seed++) {
        kernel_case c;
        make(&c, (uint64_t)seed);
        check(set, &c, name);
    }
}

static void products_are_exact(void **state) {
    const instruction_set *set = *state;
    check_seeds(set, case_integer_product, 120, set->integer_isa->name);
}

static void add_equal_bytes(kernel_case *c, rn_dtype dtype, int64_t count, int value) {
    int input = case_add_input(c, dtype, count, VALUES_COARSE);
    memset(c->inputs[input], value, (size_t)count);
}

/* The worst case for 16-bit sums at each size of weight, and sums that wrap. */
static void equal_extremes_do_not_saturate(void **state) {
    static const int activations[][2] = {{127, 0}, {255, 0}, {255, 255}, {0, 255}, {191, 128}};
    static const int weights[] = {-128, -65, -64, -43, -1, 1, 43, 44, 64, 65, 127};
    const instruction_set *set = *state;
    for (size_t i = 0; i < RN_COUNT(activations) * RN_COUNT(weights); i++) {
        const int *activation = activations[i / RN_COUNT(weights)];
        int weight = weights[i % RN_COUNT(weights)];
        int64_t m = 7, n = 2, k = weight == -128 && activation[0] > activation[1] ? 70000 : 1100;
        kernel_case c;
        case_begin(&c, RN_INTEGER_MATMUL, i);
        c.desc.matmul = (rn_matmul_desc){.m = m, .n = n, .k = k, .a.leading = k, .b.leading = n};
        add_equal_bytes(&c, RN_U8, m * k, activation[0]);
        add_equal_bytes(&c, RN_I8, k * n, weight);
        add_equal_bytes(&c, RN_U8, 1, activation[1]);
        add_equal_bytes(&c, RN_I8, 1, 0);
        case_add_output(&c, RN_I32, m * n);
        c.constants = 1U << RN_INTEGER_B;
        check(set, &c, set->integer_isa->name);
    }
}

static void convolutions_are_exact(void **state) {
    const instruction_set *set = *state;
    check_seeds(set, case_integer_conv, 80, set->integer_isa->name);
}

static void depthwise_convolutions_are_exact(void **state) {
    check_seeds(*state, case_integer_depthwise, 50, "8-bit depthwise");
}

static void maps_are_exact(void **state) {
    for (int seed = 0; seed < case_count(100); seed++) {
        kernel_case c;
        case_requantizing_map(&c, (uint64_t)seed);
        /* A clamp before a division by an input is left to the interpreter. */
        bool clamps = false;
        for (int i = 0; i < c.desc.code_length; i++)
            clamps |= c.code[i].opcode == RN_EW_MAX || c.code[i].opcode == RN_EW_MIN;
        check(*state, &c, clamps ? "" : "requantisation");
    }
}

static void maxima_of_bytes_are_exact(void **state) {
    check_seeds(*state, case_byte_pool, 20, "8-bit pooling");
}

static int run_on(const instruction_set *set, const struct CMUnitTest *tests, size_t count) {
    int failures = 0;
    for (size_t i = 0; i < count; i++) {
        rn_label name = rn_label_printf("%s: %s", set->name, tests[i].name);
        const struct CMUnitTest one[] = {
            {.name = name.text, .test_func = tests[i].test_func, .initial_state = (void *)set}};
        failures += cmocka_run_group_tests(one, NULL, NULL);
    }
    return failures;
}

/* The set with those dot products, if that is what the option gives on this processor. */
static instruction_set native(const rn_cpu_integer_isa *wanted, rn_cpu_kernels kernels) {
    const rn_cpu_isa *isa = rn_cpu_isa_find(kernels);
    bool has_it = isa && rn_cpu_integer_isa_find(isa, kernels) == wanted;
    return (instruction_set){wanted->name, has_it ? isa : NULL, wanted};
}

int main(void) {
    const rn_cpu_isa *best = rn_cpu_isa_find(RN_CPU_AUTO);
    const instruction_set sets[] = {
        {"the best here", best, rn_cpu_integer_isa_find(best, RN_CPU_AUTO)},
        native(&rn_cpu_integer_plain, RN_CPU_PLAIN),
#ifdef RN_CPU_ARM64
        {"NEON without its dot product", best, &rn_cpu_integer_neon},
#elif defined(RN_CPU_X86_64)
        native(&rn_cpu_integer_avx2, RN_CPU_AVX2),
        native(&rn_cpu_integer_avx512_vnni, RN_CPU_AVX512),
        {"emulated AVX-VNNI", best, &emulated_avx_vnni},
        {"emulated AVX-512 VNNI", &emulated_avx512, &emulated_avx512_vnni},
#endif
    };
    const struct CMUnitTest tests[] = {cmocka_unit_test(products_are_exact),
                                       cmocka_unit_test(equal_extremes_do_not_saturate),
                                       cmocka_unit_test(convolutions_are_exact),
                                       cmocka_unit_test(depthwise_convolutions_are_exact),
                                       cmocka_unit_test(maps_are_exact),
                                       cmocka_unit_test(maxima_of_bytes_are_exact)};
    printf("The best dot products here are %s\n", sets[0].integer_isa->name);
    int failures = 0;
    for (size_t i = 0; i < RN_COUNT(sets); i++) {
        if (!sets[i].isa)
            printf("SKIPPED: native %s, which this processor lacks\n", sets[i].name);
        else if (i == 0 || sets[i].integer_isa != sets[0].integer_isa)
            failures += run_on(&sets[i], tests, RN_COUNT(tests));
    }
    return failures;
}
