/* Real NVIDIA code with no GPU: headers, symbols, NVRTC, cuDNN's descriptors, cuRAND on the host.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "devices/cuda/codegen/codegen.h"
#include "devices/cuda/codegen/compiler.h"
#include "devices/cuda/libraries/cudnn_layout.h"
#include "devices/cuda/loader/loader.h"
#include "devices/cuda/routes/route.h"
#include "ops/reference.h"
#include "tests/cuda/folder.h"
#include "tests/support/check.h"
#include "tests/support/integer_case.h"
#include "tests/support/kernel_case.h"

static const rn_device_config config = {.logger = {.level = RN_LOG_OFF}};
static rn_cuda_loader loader = {.config = &config};
static const rn_cuda_api *const api = &loader.api;

/* A library that is there must open: only one that is missing is skipped. */
static void need(rn_cuda_component component) {
    if (rn_cuda_loader_open(&loader, component))
        return;
    const rn_library_info *info = &loader.libraries[component].info;
    if (strcmp(info->status, "missing") == 0)
        skip_because(info->reason);
    fail_test("%s: %s", info->path, info->reason);
}

/* A function that only this test calls. */
static rn_function *function_of(rn_cuda_component component, const char *name) {
    rn_function *function = rn_shared_function(loader.libraries[component].shared, name);
    require(function);
    return function;
}

/* ---- Declarations and symbols ---- */

static void declarations_match_the_headers(void **state) {
#ifdef HAVE_CUDA_HEADERS
    extern const int checked_cuda_version;
    assert_true(checked_cuda_version >= 11020);
#else
    skip_because("the headers of CUDA and cuDNN were not found");
#endif
}

static void every_symbol_resolves(void **state) {
    for (rn_cuda_component component = RN_CUBLAS; component < RN_CUDA_COMPONENTS; component++) {
        need(component);
        assert_contains(loader.libraries[component].info.version, ".");
    }
#define REQUIRE_BOUND(symbol, result, parameters) require(api->symbol);
    RN_CUBLAS_SYMBOLS(REQUIRE_BOUND)
    RN_CUBLAS_WORKSPACE_SYMBOLS(REQUIRE_BOUND)
    RN_CUDNN_SYMBOLS(REQUIRE_BOUND)
    RN_CURAND_SYMBOLS(REQUIRE_BOUND)
    RN_NVRTC_SYMBOLS(REQUIRE_BOUND)
}

/* Why a library does not open from the test's folder. */
static rn_label reason_in_folder(rn_cuda_component component) {
    rn_device_config only_here = {.logger = config.logger, .library_path = (char *)folder_path("")};
    rn_cuda_loader other = {.config = &only_here};
    assert_false(rn_cuda_loader_open(&other, component));
    rn_label reason = rn_label_printf("%s", other.libraries[component].info.reason);
    rn_cuda_loader_release(&other);
    return reason;
}

static void the_stub_has_every_driver_symbol_and_is_refused(void **state) {
    rn_arena arena = {0};
    rn_names paths = {0};
    rn_shared *stub = NULL;
    assert_ok(rn_search_expand("$CUDA_HOME/lib*/stubs/libcuda.so", &arena, &paths));
    assert_ok(rn_search_expand("/usr/local/cuda/lib*/stubs/libcuda.so", &arena, &paths));
    for (size_t i = 0; !stub && i < paths.count; i++)
        if (rn_shared_load(paths.items[i], &stub) == RN_OK)
            folder_copy("libcuda.so.1", paths.items[i], SIZE_MAX);
    rn_free(paths.items);
    rn_arena_release(&arena);
    if (!stub)
        skip_because("the toolkit's stub of the driver was not found");
#define REQUIRE_EXPORTED(symbol, result, parameters) require(rn_shared_function(stub, #symbol));
    RN_DRIVER_SYMBOLS(REQUIRE_EXPORTED)
    if (rn_shared_function(stub, "cuGraphInstantiateWithParams")) { /* new in CUDA 12.0 */
        RN_GRAPH_SYMBOLS(REQUIRE_EXPORTED)
    }
    rn_shared_unload(stub);
    assert_contains(reason_in_folder(RN_DRIVER).text, "stub");
}

/* Even asking it for its version would abort the process. */
static void cudnn_alone_is_refused(void **state) {
    need(RN_CUDNN);
    const char *path = loader.libraries[RN_CUDNN].info.path;
    folder_copy(rn_path_file_name(path), path, SIZE_MAX);
    assert_contains(reason_in_folder(RN_CUDNN).text, "it is incomplete");
}

/* ---- NVRTC ---- */

static const int capabilities[] = {75, 80, 86, 89, 90, 100, 120};

static bool holds(rn_cuda_image image, const char *text) {
    size_t size = strlen(text);
    for (size_t at = 0; at + size <= image.size; at++)
        if (memcmp(image.bytes + at, text, size) == 0)
            return true;
    return false;
}

static void compile_for(const rn_cuda_jit *jit, int capability) {
    rn_cuda_target target;
    rn_cuda_image image;
    assert_ok(rn_cuda_choose_target(api, capability, &target));
    assert_ok(rn_cuda_compile(api, rn_text_chars(&jit->source), target, &image));
    if (!target.ptx)
        assert_memory_equal(image.bytes, "\177ELF", 4);
    for (size_t i = 0; i < jit->launches.count; i++)
        require(holds(image, jit->launches.items[i].entry));
    rn_free(image.bytes);
}

static bool generates(rn_device *device, const rn_cuda_route *route, const rn_kernel_desc *desc) {
    (void)device;
    (void)desc;
    return route->generate;
}

/* Gives the code of the first route that takes the descriptor and has any. */
static void generate(rn_cuda_jit *jit, const rn_kernel_desc *desc) {
    const rn_cuda_card card = {.capability = 90, .processors = 80, .memory_limit = 1 << 30};
    const rn_cuda_route *route;
    assert_null(
        rn_cuda_choose_route(NULL, &card, &(rn_cuda_inquiry){.confirms = generates}, desc, &route));
    assert_ok(rn_cuda_generate(jit, route, &card, desc));
}

/* Compiles each source once: for the next GPU in turn, and in a full run for the oldest and newest.
 */
static void compile(const rn_kernel_desc *desc) {
    static rn_fingerprint seen[4096];
    static size_t seen_count;
    rn_cuda_jit jit = {0};
    rn_fingerprint source = {0};
    generate(&jit, desc);
    rn_fingerprint_add(&source, jit.source.chars, jit.source.length);
    bool is_new = true;
    for (size_t i = 0; i < seen_count; i++)
        is_new &= !rn_fingerprint_equal(seen[i], source);
    for (size_t i = 0; is_new && i < RN_COUNT(capabilities); i++) {
        bool oldest_or_newest = i == 0 || i + 1 == RN_COUNT(capabilities);
        if (i == seen_count % RN_COUNT(capabilities) || (full_run() && oldest_or_newest))
            compile_for(&jit, capabilities[i]);
    }
    if (is_new && seen_count < RN_COUNT(seen))
        seen[seen_count++] = source;
    rn_cuda_jit_release(&jit);
}

static void every_family_compiles(void **state) {
    need(RN_NVRTC);
    for (rn_family family = 0; family < CASE_FAMILY_COUNT; family++) {
        int seeds = !full_run() ? 1 : family == RN_MAP ? 20 : 60;
        for (int seed = 1; seed <= seeds; seed++) {
            kernel_case c;
            case_random(&c, family, (uint64_t)seed, 100);
            if (family != RN_MAP)
                c.desc.code_length = 0;
            if (seed == 2)
                c.operands[0].count = INT64_C(1) << 40; /* for 64-bit indices */
            compile(&c.desc);
            case_release(&c);
        }
    }
}

static void integer_products_compile(void **state) {
    static void (*const makers[])(kernel_case *, uint64_t) = {
        case_integer_product, case_integer_conv, case_integer_depthwise};
    need(RN_NVRTC);
    for (uint64_t seed = 0; seed < (full_run() ? 15 : RN_COUNT(makers)); seed++) {
        kernel_case c;
        makers[seed % RN_COUNT(makers)](&c, seed);
        compile(&c.desc);
        case_release(&c);
    }
    compile(rn_cuda_integer_matmul_routes[0]->check->problems[0].desc);
}

static int add(kernel_case *c, rn_opcode opcode, rn_dtype dtype, int a, int b, int last) {
    return case_add_instr(c, (rn_instr){.opcode = (uint8_t)opcode,
                                        .dtype = (uint8_t)dtype,
                                        .args = {(uint8_t)a, (uint8_t)b, (uint8_t)last}});
}

static void begin_program(kernel_case *c, rn_dtype dtype) {
    case_begin(c, RN_MAP, 1);
    c->desc.map = (rn_shape){1, {1}};
    case_add_input(c, dtype, 1, VALUES_COARSE);
    add(c, RN_EW_LOAD, dtype, 0, 0, 0);
}

static void compile_program(kernel_case *c, rn_dtype dtype, int result) {
    add(c, RN_EW_STORE, dtype, result, 0, 0);
    case_add_output(c, dtype, 1);
    compile(&c->desc);
    case_release(c);
}

/* Each result feeds the next, so that the compiler can drop none. */
static void compile_opcodes(rn_dtype dtype) {
    kernel_case c;
    begin_program(&c, dtype);
    int last = add(&c, RN_EW_CONST, dtype, 0, 0, 0);
    for (rn_opcode opcode = RN_OPCODE_COUNT - 1; opcode > RN_EW_SELECT; opcode--) {
        if (!rn_dtype_in(dtype, rn_opcodes[opcode].dtypes))
            continue;
        bool compares = opcode >= RN_EW_EQUAL;
        int result = add(&c, opcode, compares ? RN_BOOL : dtype, last, 0, 0);
        last = compares ? add(&c, RN_EW_SELECT, dtype, result, 0, last) : result;
    }
    compile_program(&c, dtype, last);
}

static void compile_casts(rn_dtype dtype) {
    kernel_case c;
    begin_program(&c, dtype);
    int last = 0;
    for (rn_dtype to = RN_F16; to <= RN_BOOL; to++)
        last = add(&c, RN_EW_CAST, dtype, add(&c, RN_EW_CAST, to, last, 0, 0), 0, 0);
    compile_program(&c, dtype, last);
}

static void every_opcode_compiles(void **state) {
    need(RN_NVRTC);
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++) {
        if (full_run() || dtype == RN_F32 || dtype == RN_I32)
            compile_opcodes(dtype);
        if (full_run() || dtype == RN_F16)
            compile_casts(dtype);
    }
}

static void a_newer_gpu_gets_ptx_without_contraction(void **state) {
    need(RN_NVRTC);
    kernel_case c;
    begin_program(&c, RN_F32);
    add(&c, RN_EW_STORE, RN_F32,
        add(&c, RN_EW_ADD, RN_F32, add(&c, RN_EW_MUL, RN_F32, 0, 0, 0), 0, 0), 0, 0);
    case_add_output(&c, RN_F32, 1);
    rn_cuda_jit jit = {0};
    rn_cuda_target target;
    rn_cuda_image image;
    generate(&jit, &c.desc);
    assert_ok(rn_cuda_choose_target(api, 990, &target));
    assert_true(target.ptx);
    assert_ok(rn_cuda_compile(api, rn_text_chars(&jit.source), target, &image));
    assert_true(holds(image, "mul.rn.f32") && holds(image, "add.rn.f32"));
    assert_false(holds(image, "fma."));
    assert_false(holds(image, ".local")); /* the arguments are read where they are */
    rn_free(image.bytes);
    rn_cuda_jit_release(&jit);
    case_release(&c);
}

static void compiler_failures_are_explained(void **state) {
    need(RN_NVRTC);
    rn_cuda_target target;
    rn_cuda_image image;
    assert_fails(rn_cuda_choose_target(api, 20, &target), RN_UNAVAILABLE, "capability 2.0");
    assert_ok(rn_cuda_choose_target(api, 80, &target));
    assert_fails(rn_cuda_compile(api, "no_such_type x;", target, &image), RN_DEVICE_ERROR,
                 "nvrtcCompileProgram failed with NVRTC_ERROR_COMPILATION");
    assert_contains(rn_error_message(), "no_such_type");
}

/* ---- cuDNN ---- */

typedef rn_cu_result conv_size_function(rn_cudnn_conv *, rn_cudnn_tensor *, rn_cudnn_filter *,
                                        int *, int *, int *, int *);
typedef rn_cu_result pool_size_function(rn_cudnn_pool *, rn_cudnn_tensor *, int *, int *, int *,
                                        int *);

static void check_conv_descriptors(const rn_kernel_desc *desc, rn_cu_enum format) {
    conv_size_function *size_of =
        (conv_size_function *)function_of(RN_CUDNN, "cudnnGetConvolution2dForwardOutputDim");
    rn_cudnn_layout layout = {0};
    int n, c, h, w;
    assert_ok(rn_cudnn_describe_conv(api, desc, format, false, &layout));
    assert_int_equal(
        size_of(layout.conv, layout.tensors[RN_CUDNN_INPUT], layout.filter, &n, &c, &h, &w), 0);
    assert_int_equal(n, desc->image.batch);
    assert_int_equal(c, desc->image.out_channels);
    assert_int_equal(h, desc->image.rows.output);
    assert_int_equal(w, desc->image.columns.output);
    rn_cudnn_layout_release(api, &layout);
}

/* cuDNN's advice is for even padding, so it is the output's size only where the padding is even. */
static void check_pool_axis(const rn_window *window, int advised) {
    int64_t pad_after =
        (window->output - 1) * window->stride + window->size - window->input - window->pad_before;
    if (window->output == 1)
        assert_true(advised >= 1); /* a lone window may have been cut */
    else if (pad_after > window->pad_before)
        assert_in_range(advised, 1, window->output);
    else if (pad_after > window->pad_before - window->stride)
        assert_int_equal(advised, window->output);
    else
        assert_true(advised > window->output);
}

static void check_pool_descriptors(const rn_kernel_desc *desc) {
    pool_size_function *size_of =
        (pool_size_function *)function_of(RN_CUDNN, "cudnnGetPooling2dForwardOutputDim");
    rn_cudnn_layout layout = {0};
    int n, c, h, w;
    assert_ok(rn_cudnn_describe_pool(api, desc, &layout));
    assert_int_equal(size_of(layout.pool, layout.tensors[RN_CUDNN_INPUT], &n, &c, &h, &w), 0);
    assert_int_equal(n, desc->image.batch);
    assert_int_equal(c, desc->image.channels);
    check_pool_axis(&desc->image.rows, h);
    check_pool_axis(&desc->image.columns, w);
    rn_cudnn_layout_release(api, &layout);
}

static void cudnn_accepts_the_descriptors(void **state) {
    enum { SEEDS = 300 };
    need(RN_CUDNN);
    for (rn_family family = 0; family < CASE_FAMILY_COUNT; family++) {
        if (!rn_family_has_windows(family))
            continue;
        int described = 0;
        for (uint64_t seed = 1; seed <= SEEDS; seed++) {
            kernel_case c;
            case_random(&c, family, seed, 500);
            if (!c.desc.code_length && rn_cudnn_can_describe(&c.desc)) {
                described++;
                if (family == RN_POOL || family == RN_POOL_GRAD)
                    check_pool_descriptors(&c.desc);
                else
                    check_conv_descriptors(&c.desc,
                                           seed % 2 ? RN_CUDNN_TENSOR_NHWC : RN_CUDNN_TENSOR_NCHW);
            }
            case_release(&c);
        }
        assert_true(described > SEEDS / 5);
    }
}

/* ---- cuRAND ---- */

enum { DRAWS = 300000 }; /* passes the 65536 interleaved subsequences */

static void check_stream(rn_curand_generator *generator, rn_distribution distribution,
                         uint64_t seed, uint64_t offset) {
    static float theirs[DRAWS], ours[DRAWS];
    rn_operand operands[] = {{RN_U64, 2},
                             {distribution == RN_RANDOM_BITS ? RN_U32 : RN_F32, DRAWS}};
    rn_kernel_desc desc = {.family = RN_RANDOM,
                           .input_count = 1,
                           .output_count = 1,
                           .operands = operands,
                           .distribution = distribution};
    assert_ok(rn_reference_run(&desc, (void *[]){(uint64_t[]){seed, offset}, ours}));
    assert_ok(RN_CUDA_CALL(api, curandSetPseudoRandomGeneratorSeed, generator, seed));
    assert_ok(RN_CUDA_CALL(api, curandSetGeneratorOffset, generator, offset));
    if (distribution == RN_RANDOM_BITS) {
        assert_ok(RN_CUDA_CALL(api, curandGenerate, generator, (void *)theirs, DRAWS));
        assert_memory_equal(theirs, ours, sizeof ours);
    } else if (distribution == RN_RANDOM_UNIFORM) {
        assert_ok(RN_CUDA_CALL(api, curandGenerateUniform, generator, theirs, DRAWS));
        for (int i = 0; i < DRAWS; i++)
            require(ours[i] == theirs[i] - floorf(theirs[i]));
    } else {
        assert_ok(RN_CUDA_CALL(api, curandGenerateNormal, generator, theirs, DRAWS, 0, 1));
        for (int i = 0; i < DRAWS; i++)
            require(fabsf(ours[i] - theirs[i]) <= 2e-6F);
    }
}

static void curands_host_stream_is_the_reference(void **state) {
    typedef rn_cu_result create_function(rn_curand_generator **, rn_cu_enum);
    need(RN_CURAND);
    create_function *create =
        (create_function *)function_of(RN_CURAND, "curandCreateGeneratorHost");
    rn_curand_generator *generator;
    assert_int_equal(create(&generator, RN_CURAND_RNG_PSEUDO_PHILOX4_32_10), 0);
    for (rn_distribution distribution = RN_RANDOM_BITS; distribution <= RN_RANDOM_NORMAL;
         distribution++) {
        check_stream(generator, distribution, 0, 0);
        check_stream(generator, distribution, 0x123456789abcdefU,
                     distribution == RN_RANDOM_NORMAL ? 6 : 7);
        check_stream(generator, distribution, UINT64_MAX, (UINT64_C(1) << 52) + 2);
    }
    assert_ok(RN_CUDA_CALL(api, curandDestroyGenerator, generator));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(declarations_match_the_headers),
        cmocka_unit_test(every_symbol_resolves),
        FOLDER_TEST(the_stub_has_every_driver_symbol_and_is_refused),
        FOLDER_TEST(cudnn_alone_is_refused),
        cmocka_unit_test(every_family_compiles),
        cmocka_unit_test(integer_products_compile),
        cmocka_unit_test(every_opcode_compiles),
        cmocka_unit_test(a_newer_gpu_gets_ptx_without_contraction),
        cmocka_unit_test(compiler_failures_are_explained),
        cmocka_unit_test(cudnn_accepts_the_descriptors),
        cmocka_unit_test(curands_host_stream_is_the_reference),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rn_cuda_loader_release(&loader);
    return failures;
}
