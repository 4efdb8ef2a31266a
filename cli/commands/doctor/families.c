/* The libraries that the doctor knows, and what a library's file name tells. */
#include "cli/commands/doctor/families.h"

#include <ctype.h>
#include <string.h>

#include "base/platform/file.h"

#define DIGITS "0123456789"

/* clang-format off */
const doctor_family doctor_families[] = {
    {"cuda", "cuda", "the CUDA driver", "all ops", "", "cuDriverGetVersion", DOCTOR_AS_CUDA},
    {"cublas", "cublas", "cuBLAS", "matrix products", "cublas", "cublasGetProperty",
     DOCTOR_BY_PROPERTY},
    {"cudnn", "cudnn", "cuDNN", "some convolutions", "cudnn", "cudnnGetProperty",
     DOCTOR_BY_PROPERTY},
    {"curand", "curand", "cuRAND", "random numbers", "curand", "curandGetProperty",
     DOCTOR_BY_PROPERTY},
    {"nvrtc", "nvrtc", "NVRTC", "elementwise and most other ops", "cuda-nvrtc", "nvrtcVersion",
     DOCTOR_BY_PAIR},
    {"openblas", "openblas", "OpenBLAS", "some matrix products on the CPU", "", "", DOCTOR_NO_CALL},
    {"cudart", "cudart", "the CUDA runtime", "", "cuda-runtime", "cudaRuntimeGetVersion",
     DOCTOR_AS_CUDA},
    {"cublaslt", "cublasLt", "cuBLASLt", "", "cublas", "cublasLtGetProperty", DOCTOR_BY_PROPERTY},
    {"cufft", "cufft", "cuFFT", "", "cufft", "cufftGetProperty", DOCTOR_BY_PROPERTY},
    {"cusolver", "cusolver", "cuSOLVER", "", "cusolver", "cusolverGetProperty", DOCTOR_BY_PROPERTY},
    {"cusparse", "cusparse", "cuSPARSE", "", "cusparse", "cusparseGetProperty", DOCTOR_BY_PROPERTY},
    {"cupti", "cupti", "CUPTI", "", "cuda-cupti", "", DOCTOR_NO_CALL},
    {"nccl", "nccl", "NCCL", "", "nccl", "ncclGetVersion", DOCTOR_AS_NCCL},
    {0},
};
/* clang-format on */

const doctor_family *doctor_family_of(doctor_evidence *evidence, const char *file) {
    const char *stem = doctor_stem(evidence, file);
    for (const doctor_family *family = doctor_families; family->name; family++)
        if (rn_equal_ignoring_case(stem, family->stem))
            return family;
    return NULL;
}

void doctor_describe_family(doctor_fact *fact, const doctor_family *family) {
    doctor_set(fact, FIELD_library, family->name);
    doctor_set(fact, FIELD_title, family->title);
    doctor_set(fact, FIELD_work, family->work);
    doctor_set(fact, FIELD_package, family->package);
}

bool doctor_is_dll(const char *file) {
    const char *ending = strrchr(file, '.');
    return ending && rn_equal_ignoring_case(ending, ".dll");
}

const char *doctor_slashed(doctor_evidence *evidence, const char *path) {
    char *copy = doctor_format(evidence, "%s", path);
    for (char *at = copy; *at; at++)
        if (strchr(RN_PATH_SEPARATORS, *at))
            *at = '/';
    return copy;
}

const char *doctor_folder_of(doctor_evidence *evidence, const char *path) {
    return cli_require(rn_path_folder(&evidence->arena, path));
}

/* The stem ends at ".so", or in a DLL's name at the numbers before ".dll". */
static size_t stem_length(const char *file) {
    if (!doctor_is_dll(file)) {
        const char *ending = strstr(file, ".so");
        return ending ? (size_t)(ending - file) : strcspn(file, ".");
    }
    size_t length = strlen(file) - strlen(".dll");
    while (length > 1 && strchr(DIGITS "_.", file[length - 1]))
        length--;
    return length;
}

const char *doctor_stem(doctor_evidence *evidence, const char *file) {
    if (rn_equal_ignoring_case(file, "nvcuda.dll"))
        return "cuda";
    if (!doctor_is_dll(file) && doctor_starts(file, "lib"))
        file += strlen("lib");
    return doctor_format(evidence, "%.*s", (int)stem_length(file), file);
}

const char *doctor_versions_pattern(doctor_evidence *evidence, const char *stem, bool dlls) {
    if (dlls && strcmp(stem, "cuda") == 0)
        return "nvcuda.dll";
    return doctor_format(evidence, dlls ? "%s*.dll" : "lib%s.so*", stem);
}

const char *doctor_version_in_name(doctor_evidence *evidence, const char *file) {
    const char *rest = file + stem_length(file);
    if (!doctor_is_dll(file))
        return doctor_starts(rest, ".so.") && isdigit((unsigned char)rest[4]) ? rest + 4 : "";
    rest = strchr(rest, '_');
    if (!rest++)
        return "";
    int digits = (int)strspn(rest, DIGITS);
    if (digits == 3)
        return doctor_format(evidence, "%.2s.%c", rest, rest[2]);
    return doctor_format(evidence, "%.*s", digits, rest);
}
