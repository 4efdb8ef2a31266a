/* Products by narrow weights on each instruction set, against the reference kernel. */
#include <math.h>
#include <string.h>

#include "tests/cpu/support.h"
#include "tests/support/narrow_case.h"

static void check(const rn_cpu_isa *isa, kernel_case *c, const char *way) {
    /* Plain C only widens, and only codes. */
    bool is_plain = isa == &rn_cpu_isa_plain;
    if (is_plain && !c->desc.narrow.block_size)
        case_release(c);
    else
        assert_contains(check_on_any_threads(isa, c).kernel, is_plain ? "widened" : way);
}

static void seeded_cases(void **isa) {
    for (uint64_t seed = 1; seed <= (full_run() ? 3000 : 150); seed++) {
        kernel_case c;
        case_random_narrow(&c, seed, 12);
        if (seed % 4 == 0)
            c.constants = 0;
        check(*isa, &c, "narrow gemm");
    }
}

static void nothing_is_read_past_an_operand(void **isa) {
    test_cpu cpu;
    open_cpu(&cpu, *isa, (rn_device_config){.threads = 1});
    for (uint64_t seed = 1; seed <= 40; seed++) {
        kernel_case c;
        case_random_narrow(&c, seed, 12);
        check_reads(&cpu, &c);
        case_release(&c);
    }
    close_cpu(&cpu);
}

/* The depth of a widened block ends within a block of codes. */
static void several_blocks_along_each_side(void **isa) {
    static const struct {
        int64_t m, n, k;
        rn_narrow_desc format;
        const char *way;
    } rows[] = {{2, 600, 200, {4, 32, true, false}, "direct"},
                {5, 70, 900, {8, 256, true, false}, "widened"},
                {490, 5, 40, {2, 16, false, false}, "widened"},
                {6, 300, 33, {16, 0, false, false}, "widened"},
                {70, 40, 130, {4, 64, true, true}, "8-bit"}};
    for (size_t i = 0; i < 2 * RN_COUNT(rows); i++) {
        kernel_case c;
        rn_kernel_desc desc =
            rn_narrow_product(rows[i / 2].m, rows[i / 2].n, rows[i / 2].k, rows[i / 2].format);
        case_narrow(&c, &desc, i % 2 ? RN_BF16 : RN_F32, i);
        bool is_paired = i % 2 && desc.narrow.bits == 16 && rn_cpu_pair_loops_find(*isa);
        check(*isa, &c, is_paired ? "bf16" : rows[i / 2].way);
    }
}

extern const rn_cpu_narrow_loops emulated_avx512_bf16;

static void many_rows_of_bf16_use_the_instruction_for_pairs(void **isa) {
    test_cpu cpu;
    open_cpu(&cpu, *isa, (rn_device_config){.threads = 2});
    rn_cpu *device = (rn_cpu *)cpu.device;
    if (*isa == &emulated_avx512)
        device->pair_loops = &emulated_avx512_bf16;
    for (int64_t m = 5; m <= 77 && *isa != &rn_cpu_isa_plain; m += 9) {
        kernel_case c;
        rn_kernel_desc desc = rn_narrow_product(m, 80 - m, 3 * m, (rn_narrow_desc){.bits = 16});
        case_narrow(&c, &desc, RN_BF16, (uint64_t)m);
        assert_contains(finish_case(&cpu, &c).kernel, device->pair_loops ? "bf16" : "widened");
    }
    close_cpu(&cpu);
}

static void the_greatest_bytes_do_not_saturate(void **isa) {
    for (int bits = 4; bits <= 8; bits *= 2) {
        kernel_case c;
        rn_kernel_desc desc = rn_narrow_product(5, 3, 64, (rn_narrow_desc){bits, 64, false, true});
        case_narrow(&c, &desc, RN_F32, 1);
        for (int i = 0; i < 5 * 64; i++)
            ((float *)c.inputs[RN_NARROW_X])[i] = i / 64 % 2 ? -INT8_MAX : INT8_MAX;
        memset(c.inputs[RN_NARROW_WEIGHTS], 0xff, (size_t)c.operands[RN_NARROW_WEIGHTS].count);
        check(*isa, &c, "8-bit");
    }
}

static void a_nan_spoils_only_its_own_row(void **isa) {
    for (int i = 0; i < 4; i++) {
        kernel_case c;
        rn_kernel_desc desc =
            rn_narrow_product(i % 2 ? 6 : 3, 9, 50, (rn_narrow_desc){4, 16, true, i / 2});
        case_narrow(&c, &desc, RN_F32, 2);
        ((float *)c.inputs[RN_NARROW_X])[50 + 17] = NAN;
        check(*isa, &c, "narrow gemm");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(seeded_cases),
        cmocka_unit_test(nothing_is_read_past_an_operand),
        cmocka_unit_test(several_blocks_along_each_side),
        cmocka_unit_test(many_rows_of_bf16_use_the_instruction_for_pairs),
        cmocka_unit_test(the_greatest_bytes_do_not_saturate),
        cmocka_unit_test(a_nan_spoils_only_its_own_row),
    };
    return run_for_each_isa(tests, RN_COUNT(tests));
}
