/* Opening the device, and what its kernels keep. */
#include "devices/group.h"
#include "tests/cpu/support.h"

static void each_choice_of_kernels_opens_or_is_refused(void **state) {
    (void)state;
    static const char *const descriptions[] = {[RN_CPU_AUTO] = "kernels",
                                               [RN_CPU_AVX512] = "AVX-512",
                                               [RN_CPU_AVX2] = "AVX2",
                                               [RN_CPU_PLAIN] = "plain C",
                                               [RN_CPU_REFERENCE] = "reference"};
    for (int kernels = RN_CPU_AUTO; kernels <= RN_CPU_REFERENCE; kernels++) {
        rn_device_config config = {.threads = 2, .cpu_kernels = kernels, .memory_limit = 1 << 30};
        rn_backend *backend;
        if (!rn_cpu_isa_find((rn_cpu_kernels)kernels)) {
            assert_fails(rn_cpu_open(&config, &backend), RN_UNAVAILABLE, "cannot run them");
            continue;
        }
        assert_ok(rn_cpu_open(&config, &backend));
        rn_device *device = backend->devices[0];
        assert_contains(device->info.description, descriptions[kernels]);
        assert_int_equal(device->info.processors, 2);
        assert_int_equal(device->memory_limit, 1 << 30);
        assert_int_equal(check_random_cases(device, RN_MAP, 5, 100), 5);
        backend->destroy(backend);
    }
}

static void detection_agrees_with_the_compilers(void **state) {
    (void)state;
#if defined(RN_CPU_X86_64) && defined(__GNUC__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    assert_int_equal(rn_cpu_isa_find(RN_CPU_AUTO)->vector_bits, avx512 ? 512 : avx2 ? 256 : 128);
#elif defined(RN_CPU_ARM64)
    assert_ptr_equal(rn_cpu_isa_find(RN_CPU_AUTO), &rn_cpu_isa_neon);
#else
    assert_ptr_equal(rn_cpu_isa_find(RN_CPU_AUTO), &rn_cpu_isa_plain);
#endif
}

static rn_status prepare_with_weights(test_cpu *cpu, kernel_case *c, rn_constant *weights,
                                      rn_kernel **out) {
    return cpu->device->vtable->prepare(cpu->device, &c->desc, (rn_constant *[]){NULL, weights},
                                        out);
}

static void weights_are_packed_once_for_all_batch_sizes(void **state) {
    (void)state;
    enum { K = 40, N = 64 };
    static const float zeros[K * N];
    rn_constant weights = {zeros, sizeof zeros};
    test_cpu cpu;
    open_cpu(&cpu, rn_cpu_isa_find(RN_CPU_AUTO), (rn_device_config){.threads = 2});
    for (int64_t m = 1; m <= 1000; m *= 10) {
        kernel_case c;
        rn_kernel *kernel;
        product_case(&c, RN_F32, m, K, N);
        assert_ok(prepare_with_weights(&cpu, &c, &weights, &kernel));
        assert_int_equal(kernel->absorbed_inputs, 1 << 1);
        assert_int_equal(cpu.device->memory_used, sizeof zeros);
        kernel->destroy(kernel);
        case_release(&c);
    }
    rn_constant_release(&weights);
    close_cpu(&cpu);
}

static void packing_respects_the_memory_limit(void **state) {
    (void)state;
    test_cpu cpu;
    open_cpu(&cpu, rn_cpu_isa_find(RN_CPU_AUTO), (rn_device_config){.memory_limit = 1000});
    kernel_case c;
    rn_kernel *kernel;
    product_case(&c, RN_F16, 1, 64, 64);
    rn_constant weights = {c.inputs[1], sizeof(uint16_t) * 64 * 64};
    assert_int_equal(prepare_with_weights(&cpu, &c, &weights, &kernel), RN_OUT_OF_MEMORY);
    case_release(&c);
    close_cpu(&cpu);
}

static void a_sequence_stops_between_its_members_when_cancelled(void **state) {
    enum { COUNT = 6 };
    test_cpu cpu;
    open_cpu(&cpu, NULL, (rn_device_config){.threads = 1});
    rn_cancellation flags[COUNT] = {{0}};
    const atomic_bool set = true;
    rn_member members[COUNT];
    void *operands[COUNT][3] = {{NULL}};
    for (int i = 0; i < COUNT; i++) {
        members[i] = (rn_member){
            .kind = RN_MEMBER_COPY, .input_count = 1, .output_count = 1, .bytes = sizeof set};
        operands[i][0] = (void *)&set;
        operands[i][1] = &flags[i].is_cancelled;
    }
    const rn_group group = {RN_GROUP_SEQUENCE, members, COUNT};
    rn_kernel *sequence;
    assert_ok(cpu.device->vtable->prepare_group(cpu.device, &group, NULL, &sequence));
    /* The third member's copy is what cancels it. */
    rn_stream stream = {.device = cpu.device, .cancellation = &flags[2]};
    assert_int_equal(sequence->launch(sequence, &stream, (void **)operands, NULL), RN_CANCELLED);
    assert_true(flags[2].is_cancelled && !flags[3].is_cancelled);
    sequence->destroy(sequence);
    close_cpu(&cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sequence_stops_between_its_members_when_cancelled),
        cmocka_unit_test(each_choice_of_kernels_opens_or_is_refused),
        cmocka_unit_test(detection_agrees_with_the_compilers),
        cmocka_unit_test(weights_are_packed_once_for_all_batch_sizes),
        cmocka_unit_test(packing_respects_the_memory_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
