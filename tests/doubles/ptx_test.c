/* Inline PTX on the doubles gives what the PTX manual says, and is refused where a card lacks it.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/proof/program.h"

/* clang-format off */
static const char kernels[] = CUDA(
    extern "C" __global__ void convert(const float *x, unsigned *y, int) {
        const float a = x[2 * threadIdx.x], b = x[2 * threadIdx.x + 1];
        unsigned short half;
        float wide, larger;
        y += 4 * threadIdx.x;
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y[0]) : "f"(a), "f"(b));
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y[1]) : "f"(a), "f"(b));
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(a));
        asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
        asm("max.NaN.f32 %0, %1, %2;" : "=f"(larger) : "f"(a), "f"(b));
        y[2] = __float_as_uint(wide);
        y[3] = __float_as_uint(larger);
    }

    /* y = A B, where x holds A [16, 16] and then B [16, 8]. Both pass through shared memory. */
    extern "C" __global__ void product(const float *x, float *y, int) {
        __shared__ alignas(16) unsigned short tiles[384];
        const int lane = threadIdx.x;
        for (int i = lane; i < 384; i += 32)
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(tiles[i]) : "f"(x[i]));
        __syncwarp();
        unsigned a[4], b[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                     : "r"((unsigned)__cvta_generic_to_shared(tiles + lane % 16 * 16 + lane / 16 * 8)));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2" ".trans.shared.b16 {%0, %1}, [%2];"
                     : "=r"(b[0]), "=r"(b[1])
                     : "r"((unsigned)__cvta_generic_to_shared(tiles + 256 + lane % 16 * 8)) : "memory");
        float c[4] = {1, 1, 1, 1};
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7},"
            "{%8, %9}, {%0, %1, %2, %3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
        ((float2 *)y)[lane] = make_float2(c[0], c[1]);
        ((float2 *)y)[32 + lane] = make_float2(c[2], c[3]);
    }

    /* Copies n bytes of four floats, with zeros after them. */
    extern "C" __global__ void copy(const float *x, float4 *y, int n) {
        __shared__ float4 tile;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                     :: "r"((unsigned)__cvta_generic_to_shared(&tile)), "l"(x), "r"(n));
        asm volatile("cp.async.commit_group;");
        asm volatile("cp.async.wait_group %0;" :: "n"(0) : "memory");
        *y = tile;
    }
);
/* clang-format on */

static void test_conversions(void **state) {
    (void)state;
    const float x[] = {1, -2, 65520, 0x1p-24F, 2049, 257, -NAN, 1, -0.0F, 0};
    const uint32_t wanted[][4] = {{0x3c00c000, 0x3f80c000, 0x3f800000, 0x3f800000},
                                  {0x7c000001, 0x47803380, 0x7f800000, 0x477ff000},
                                  {0x68005c04, 0x45004380, 0x45000000, 0x45001000},
                                  {0x7fff3c00, 0x7fff3f80, 0x7fffffff, 0x7fffffff},
                                  {0x80000000, 0x80000000, 0x80000000, 0x00000000}};
    uint32_t got[COUNT(wanted)][4];
    void *y = device_copy(NULL, sizeof got);
    launch(kernels, "convert", 1, COUNT(wanted), TO_DEVICE(x), y, 0);
    fetch(got, y, sizeof got);
    assert_memory_equal(got, wanted, sizeof got);
}

static void test_product_of_loaded_matrices(void **state) {
    (void)state;
    float x[384];
    float wanted[128];
    for (int i = 0; i < 384; i++)
        x[i] = (float)(i * i % 31 - 15);
    for (int i = 0; i < 128; i++) {
        wanted[i] = 1;
        for (int k = 0; k < 16; k++)
            wanted[i] += x[i / 8 * 16 + k] * x[256 + k * 8 + i % 8];
    }
    void *y = device_copy(NULL, sizeof wanted);
    launch(kernels, "product", 1, 32, TO_DEVICE(x), y, 0);
    assert_device_floats(y, wanted, COUNT(wanted));
}

static void test_asynchronous_copy(void **state) {
    (void)state;
    const float x[] = {1, 2, 3};
    void *y = device_copy(NULL, 16);
    launch(kernels, "copy", 1, 1, TO_DEVICE(x), y, sizeof x);
    assert_device_floats(y, (float[]){1, 2, 3, 0}, 4);
}

static void assert_refused(const char *statement, const char *architecture, const char *why) {
    char source[256];
    snprintf(source, sizeof source, "__global__ void k(float x, int i) { %s }", statement);
    nvrtcProgram handle;
    OK(nvrtcCreateProgram(&handle, source, "test.cu", 0, NULL, NULL));
    assert_int_equal(nvrtcCompileProgram(handle, 1, &architecture), NVRTC_ERROR_COMPILATION);
    size_t size;
    OK(nvrtcGetProgramLogSize(handle, &size));
    char *log = malloc(size);
    OK(nvrtcGetProgramLog(handle, log));
    OK(nvrtcDestroyProgram(&handle));
    assert_contains(log, why);
    free(log);
}

static void test_refusals(void **state) {
    (void)state;
    assert_refused(CUDA(asm("max.NaN.f32 %0, %0, %0;" : "+f"(x));), "-arch=sm_75", "newer");
    assert_refused(CUDA(asm("griddepcontrol.wait;");), "-arch=sm_89", "newer");
    assert_refused(CUDA(asm("sin.approx.f32 %0, %0;" : "+f"(x));), "-arch=sm_90", "not among");
    assert_refused(CUDA(asm("ex2.approx.f32 %0, %0;" : "=f"(x));), "-arch=sm_90", "an output");
    assert_refused(CUDA(asm("ex2.approx.f32 %0, %0;" : "+f"(i));), "-arch=sm_90", "constraint");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        program_test(test_conversions),
        program_test(test_product_of_loaded_matrices),
        program_test(test_asynchronous_copy),
        program_test(test_refusals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
