/* CPU devices for tests, one for each set of kernels, and cases that are built by hand. */
#ifndef RN_TESTS_CPU_SUPPORT_H
#define RN_TESTS_CPU_SUPPORT_H

#include "base/text.h"
#include "devices/cpu/cpu.h"
#include "tests/support/check.h"
#include "tests/support/kernel_case.h"

/* It must not be moved while it is open. */
typedef struct test_cpu {
    rn_device_config config;
    rn_backend *backend;
    rn_device *device;
    rn_text log; /* a line for each message, a warning's starting "warning: " */
} test_cpu;

void open_cpu(test_cpu *cpu, const rn_cpu_isa *isa, rn_device_config config);
void close_cpu(test_cpu *cpu);

extern const rn_cpu_isa emulated_avx512;

/* Runs the tests with each instruction set's rn_cpu_isa as their state, and says which this
 * processor lacks. Returns how many failed. */
int run_for_each_isa(const struct CMUnitTest *tests, size_t count);

/* [m, k] by [k, n], both dense, in numbers whose products are exact. */
void product_case(kernel_case *c, rn_dtype dtype, int64_t m, int64_t k, int64_t n);
/* Checks and releases the case. */
case_result finish_case(const test_cpu *cpu, kernel_case *c);
/* Prepares the case with no constants, and launches it once on these operands. */
rn_status launch_case(const test_cpu *cpu, const kernel_case *c, void *const *operands);
/* Checks the case on one thread and on three, which must give the same bytes, and releases it. f32
 * may not fall back on the reference, which would make the check empty. */
case_result check_on_any_threads(const rn_cpu_isa *isa, kernel_case *c);
/* Each operand ends where readable memory does, so a read past it is a crash. */
void check_reads(const test_cpu *cpu, const kernel_case *c);

#endif
