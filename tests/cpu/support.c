/* What the CPU's tests share. */
#include "tests/cpu/support.h"

#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include "base/platform/windows/win32.h"
#else
#include <sys/mman.h>
#endif

static void keep_message(void *context, rn_log_level level, const char *message) {
    rn_text_printf(context, "%s%s\n", level == RN_LOG_WARNING ? "warning: " : "", message);
}

void open_cpu(test_cpu *cpu, const rn_cpu_isa *isa, rn_device_config config) {
    *cpu = (test_cpu){.config = config};
    cpu->config.logger = (rn_logger){RN_LOG_INFO, keep_message, &cpu->log};
    assert_ok(rn_cpu_open_with(&cpu->config, isa, &cpu->backend));
    cpu->device = cpu->backend->devices[0];
}

void close_cpu(test_cpu *cpu) {
    assert_int_equal(cpu->device->memory_used, 0);
    cpu->backend->destroy(cpu->backend);
    rn_text_release(&cpu->log);
}

int run_for_each_isa(const struct CMUnitTest *tests, size_t count) {
    const struct {
        const char *name;
        const rn_cpu_isa *isa;
    } sets[] = {
#ifdef RN_CPU_ARM64
        {"NEON", rn_cpu_isa_find(RN_CPU_AUTO)},
#else
        {"AVX-512", rn_cpu_isa_find(RN_CPU_AVX512)},
        {"AVX2", rn_cpu_isa_find(RN_CPU_AVX2)},
#endif
#if !defined(RN_CPU_ARM64) && !defined(__MINGW32__) /* whose fmaf rounds twice */
        {"emulated AVX-512", &emulated_avx512},
#endif
        {"plain C", rn_cpu_isa_find(RN_CPU_PLAIN)},
    };
    int failures = 0;
    for (size_t i = 0; i < RN_COUNT(sets); i++) {
        if (!sets[i].isa)
            printf("SKIPPED: native %s, which this processor lacks\n", sets[i].name);
        for (size_t j = 0; sets[i].isa && j < count; j++) {
            rn_label name = rn_label_printf("%s: %s", sets[i].name, tests[j].name);
            const struct CMUnitTest one[] = {{.name = name.text,
                                              .test_func = tests[j].test_func,
                                              .initial_state = (void *)sets[i].isa}};
            failures += cmocka_run_group_tests(one, NULL, NULL);
        }
    }
    return failures;
}

void product_case(kernel_case *c, rn_dtype dtype, int64_t m, int64_t k, int64_t n) {
    case_begin(c, RN_MATMUL, (uint64_t)(m + k + n));
    c->desc.matmul = (rn_matmul_desc){.m = m, .n = n, .k = k, .a.leading = k, .b.leading = n};
    case_add_input(c, dtype, m * k, VALUES_COARSE);
    case_add_input(c, dtype, k * n, VALUES_COARSE);
    case_add_output(c, dtype, m * n);
}

case_result finish_case(const test_cpu *cpu, kernel_case *c) {
    case_result result = check_case(cpu->device, c);
    case_release(c);
    require(result.supported);
    return result;
}

rn_status launch_case(const test_cpu *cpu, const kernel_case *c, void *const *operands) {
    rn_constant *none[RN_MAX_MAP_INPUTS] = {0};
    rn_kernel *kernel;
    assert_ok(case_prepare(cpu->device, c, none, &kernel));
    void *scratch = rn_aligned_alloc(kernel->scratch_bytes);
    require(scratch);
    rn_status status = kernel->launch(kernel, &(rn_stream){cpu->device}, operands, scratch);
    rn_aligned_free(scratch);
    kernel->destroy(kernel);
    return status;
}

case_result check_on_any_threads(const rn_cpu_isa *isa, kernel_case *c) {
    rn_device_config config = {.threads = 1, .blas = RN_BLAS_BUILTIN, .winograd = true};
    test_cpu alone, shared;
    open_cpu(&alone, isa, config);
    config.threads = 3;
    open_cpu(&shared, isa, config);
    case_result result = check_case(alone.device, c);
    if (c->operands[0].dtype == RN_F32)
        assert_contains(result.kernel, isa->name);
    check_reads(&alone, c);
    if (!rn_fingerprint_equal(result.output, finish_case(&shared, c).output))
        fail_test("'%s' case %d depends on the threads", result.kernel, (int)c->seed);
    close_cpu(&alone);
    close_cpu(&shared);
    return result;
}

enum { LARGEST_PAGE = 1 << 16 };

/* Memory that ends where a forbidden page starts. */
static char *map_guarded(size_t bytes) {
#ifdef _WIN32
    char *start = VirtualAlloc(NULL, bytes + LARGEST_PAGE, MEM_RESERVE, PAGE_NOACCESS);
    require(!bytes || VirtualAlloc(start, bytes, MEM_COMMIT, PAGE_READWRITE));
#else
    char *start = mmap(NULL, bytes + LARGEST_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(!mprotect(start, bytes, PROT_READ | PROT_WRITE));
#endif
    return start;
}

static void unmap_guarded(char *start, size_t bytes) {
#ifdef _WIN32
    VirtualFree(start, 0, MEM_RELEASE);
#else
    munmap(start, bytes + LARGEST_PAGE);
#endif
}

void check_reads(const test_cpu *cpu, const kernel_case *c) {
    size_t sizes[CASE_MAX_OPERANDS];
    void *operands[CASE_MAX_OPERANDS];
    char *mappings[CASE_MAX_OPERANDS];
    int count = c->desc.input_count + c->desc.output_count;
    for (int i = 0; i < count; i++) {
        size_t bytes = (size_t)c->operands[i].count * rn_dtype_size(c->operands[i].dtype);
        sizes[i] = rn_align_up(bytes, LARGEST_PAGE);
        mappings[i] = map_guarded(sizes[i]);
        operands[i] = mappings[i] + sizes[i] - bytes;
        if (i < c->desc.input_count)
            memcpy(operands[i], c->inputs[i], bytes);
    }
    require(launch_case(cpu, c, operands) == RN_OK || rn_kernel_can_fault(&c->desc));
    for (int i = 0; i < count; i++)
        unmap_guarded(mappings[i], sizes[i]);
}
