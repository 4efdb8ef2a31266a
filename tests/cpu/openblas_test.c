/* The real OpenBLAS. With an argument, the copy on the path is a build with 64-bit integers. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/cpu/support.h"

static void products_by_the_real_library_are_right(void **state) {
    bool disguised = *state != NULL;
    const char *folder = getenv("LD_LIBRARY_PATH");
    if (disguised && (!folder || access(folder, F_OK) != 0))
        skip_because("OpenBLAS with 64-bit integers is not installed");
    test_cpu cpu;
    open_cpu(&cpu, rn_cpu_isa_find(RN_CPU_AUTO),
             (rn_device_config){.threads = 3, .blas = RN_BLAS_OPENBLAS});
    const rn_library_info *info = cpu.backend->library(cpu.backend, 0);
    if (strcmp(info->status, "missing") == 0) {
        close_cpu(&cpu);
        skip_because("OpenBLAS is not installed");
    }
    assert_string_equal(info->status, "ok");
    assert_contains(rn_text_chars(&cpu.log), "Successfully opened dynamic library libopenblas");
    assert_contains(info->version, "0.");
    assert_contains(rn_text_chars(&cpu.log), info->version);
    assert_int_equal(((rn_cpu *)cpu.device)->openblas.wide_integers,
                     disguised || strstr(info->path, "openblas64"));
    for (uint64_t seed = 1; seed <= 150; seed++) {
        kernel_case c;
        case_random(&c, RN_MATMUL, seed, seed % 10 ? 400 : 40000);
        bool real = rn_dtype_in(c.operands[0].dtype, RN_FLOATS);
        assert_contains(finish_case(&cpu, &c).kernel, real ? "OpenBLAS" : "integer");
    }
    close_cpu(&cpu);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(
        products_by_the_real_library_are_right, count > 1 ? arguments[1] : NULL)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
