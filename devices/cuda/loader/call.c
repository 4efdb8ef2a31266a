/* Names the errors of NVIDIA's libraries. */
#include "devices/cuda/loader/call.h"

#include <string.h>

typedef struct error_name {
    rn_cu_result result;
    const char *name;
} error_name;

#define AS_NAME(name, value) {value, #name},
static const error_name driver_errors[] = {RN_DRIVER_ERRORS(AS_NAME){0, NULL}};
static const error_name cublas_errors[] = {RN_CUBLAS_ERRORS(AS_NAME){0, NULL}};
static const error_name curand_errors[] = {RN_CURAND_ERRORS(AS_NAME){0, NULL}};

static const char *look_up(const error_name *names, rn_cu_result result) {
    while (names->name && names->result != result)
        names++;
    return names->name;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *name_of(const rn_cuda_api *api, const char *function, rn_cu_result result) {
    if (starts_with(function, "cublas"))
        return look_up(cublas_errors, result);
    if (starts_with(function, "curand"))
        return look_up(curand_errors, result);
    if (starts_with(function, "cudnn"))
        return api->cudnnGetErrorString(result);
    if (starts_with(function, "nvrtc"))
        return api->nvrtcGetErrorString(result);
    const char *name = look_up(driver_errors, result);
    if (!name && api->cuGetErrorName && api->cuGetErrorName(result, &name) != 0)
        name = NULL;
    return name;
}

bool rn_cuda_set_error(const rn_cuda_api *api, const char *function, rn_cu_result result) {
    const char *name = name_of(api, function, result);
    rn_set_error("%s failed with %s (%u)", function, name ? name : "an unknown error", result);
    /* cuDNN renumbered its errors in version 9, but their names still hold these words. */
    return name && (strstr(name, "OUT_OF_MEMORY") || strstr(name, "_ALLOC"));
}
