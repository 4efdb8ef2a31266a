/* The double of NVRTC: programs, their options, and the architectures of each release. */
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/doubles/machine/image.h"
#include "tests/doubles/machine/object.h"
#include "tests/doubles/nvrtc/compile.h"
#include "tests/doubles/release.h"

typedef struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier): the tag is NVIDIA's */
    dbl_object object;
    char *source, *log;
    char *compiled;
    size_t compiled_size;
    int architecture;
    bool is_virtual; /* compute_NN, which gives no cubin */
} program;

/* ---- The release ---- */

nvrtcResult nvrtcVersion(int *major, int *minor) {
    DBL_CALL(0);
    *major = dbl_own.cuda[0];
    *minor = dbl_own.cuda[1];
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result) {
#define AS_CASE(suffix)  \
    case NVRTC_##suffix: \
        return "NVRTC_" #suffix;
    switch (result) {
        AS_CASE(SUCCESS)
        AS_CASE(ERROR_OUT_OF_MEMORY)
        AS_CASE(ERROR_PROGRAM_CREATION_FAILURE)
        AS_CASE(ERROR_INVALID_INPUT)
        AS_CASE(ERROR_INVALID_PROGRAM)
        AS_CASE(ERROR_INVALID_OPTION)
        AS_CASE(ERROR_COMPILATION)
        AS_CASE(ERROR_BUILTIN_OPERATION_FAILURE)
        AS_CASE(ERROR_INTERNAL_ERROR)
    default:
        return "NVRTC_ERROR unknown";
    }
}

/* Returns the release's architectures, as a list that ends with 0. */
static const int *architectures(void) {
    static const int of_11_2[] = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 0};
    static const int of_12_4[] = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 0};
    static const int of_13_0[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121, 0};
    return dbl_own.cuda[0] == 11 ? of_11_2 : dbl_own.cuda[0] == 12 ? of_12_4 : of_13_0;
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs) {
    DBL_CALL(0);
    for (*numArchs = 0; architectures()[*numArchs];)
        ++*numArchs;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs) {
    DBL_CALL(0);
    for (int i = 0; architectures()[i]; i++)
        supportedArchs[i] = architectures()[i];
    return NVRTC_SUCCESS;
}

/* The real library has no RUNPATH, so builtins that merely lie beside it are not found. */
static bool has_builtins(program *self) {
    char name[48];
    snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", dbl_own.cuda[0], dbl_own.cuda[1]);
    if (dbl_companion(name, NULL))
        return true;
    self->log = dbl_format("nvrtc: error: failed to open %s.\n", name);
    return false;
}

/* ---- Options ---- */

static const char *after(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool set_architecture(program *self, const char *name) {
    self->is_virtual = after(name, "compute_") != NULL;
    const char *digits = after(name, self->is_virtual ? "compute_" : "sm_");
    char *end = NULL;
    self->architecture = digits ? (int)strtol(digits, &end, 10) : 0;
    for (const int *known = architectures(); *known && digits && !*end; known++)
        if (*known == self->architecture)
            return true;
    self->log = dbl_format("nvrtc: error: invalid value for --gpu-architecture (-arch)\n");
    return false;
}

static bool take_option(program *self, const char *option) {
    static const char *const without_effect[] = {
        "--std=c++11", "--std=c++14",     "--std=c++17",      "--fmad=false",         "--fmad=true",
        "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--generate-line-info", "-lineinfo"};
    const char *name = after(option, "--gpu-architecture=");
    if (!name)
        name = after(option, "-arch=");
    if (name)
        return set_architecture(self, name);
    if (strcmp(option, "--no-cache") == 0)
        return dbl_cuda_version() >= 12090;
    for (size_t i = 0; i < DBL_COUNT(without_effect); i++)
        if (strcmp(option, without_effect[i]) == 0)
            return true;
    dbl_finding("not modelled", "the option %s", option);
}

/* ---- Programs ---- */

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name,
                               int numHeaders, const char *const *headers,
                               const char *const *includeNames) {
    DBL_CALL(NVRTC_ERROR_OUT_OF_MEMORY);
    DBL_REQUIRE(src, "the source is NULL");
    DBL_MODELLED(numHeaders == 0 && !headers && !includeNames, "headers");
    *prog = dbl_create(DBL_PROGRAM, sizeof **prog, NULL);
    if (!name || !*name || name[strcspn(name, "\"\\\n")])
        name = "default_program";
    (*prog)->source = dbl_format("#line 1 \"%s\"\n%s\n", name, src);
    return NVRTC_SUCCESS;
}

static void forget_results(program *self) {
    free(self->log);
    free(self->compiled);
    self->log = self->compiled = NULL;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog) {
    DBL_CALL(0);
    program *self = dbl_find(DBL_PROGRAM, *prog);
    forget_results(self);
    free(self->source);
    dbl_destroy(self);
    *prog = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    forget_results(dbl_find(DBL_PROGRAM, prog));
    prog->is_virtual = true;
    prog->architecture = dbl_own.cuda[0] < 13 ? 52 : 75;
    for (int i = 0; i < numOptions; i++)
        if (!take_option(prog, options[i]))
            return NVRTC_ERROR_INVALID_OPTION;
    if (!has_builtins(prog))
        return NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
    dbl_counts.compilations++;
    prog->compiled =
        compile_for_host(prog->source, prog->architecture, &prog->compiled_size, &prog->log);
    return prog->compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

/* ---- Results ---- */

static const char *log_of(nvrtcProgram prog) {
    const program *self = dbl_find(DBL_PROGRAM, prog);
    return self->log ? self->log : "";
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    *logSizeRet = strlen(log_of(prog)) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    memcpy(log, log_of(prog), strlen(log_of(prog)) + 1);
    return NVRTC_SUCCESS;
}

/* Returns the size of the image, and copies it to `out` unless that is NULL. */
static size_t copy_image(nvrtcProgram prog, bool as_ptx, char *out) {
    const program *self = dbl_find(DBL_PROGRAM, prog);
    DBL_REQUIRE(self->compiled, "the program has not been compiled");
    if (self->is_virtual && !as_ptx)
        return 0;
    size_t size;
    char *image = dbl_image_encode(self->compiled, self->compiled_size, self->architecture,
                                   dbl_cuda_version(), as_ptx, &size);
    if (out)
        memcpy(out, image, size);
    free(image);
    return size;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    *cubinSizeRet = copy_image(prog, false, NULL);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    copy_image(prog, false, cubin);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t *ptxSizeRet) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    *ptxSizeRet = copy_image(prog, true, NULL);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char *ptx) {
    DBL_CALL(NVRTC_ERROR_INTERNAL_ERROR);
    copy_image(prog, true, ptx);
    return NVRTC_SUCCESS;
}
