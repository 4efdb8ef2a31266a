/* The driver's double: start-up, the GPUs that it shows, and their primary contexts. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "tests/doubles/driver/driver.h"
#include "tests/doubles/release.h"

/* ---- Errors ---- */

/* clang-format off */
#define ERRORS(X) \
    X(INVALID_VALUE) X(OUT_OF_MEMORY) X(NOT_INITIALIZED) X(DEINITIALIZED) X(STUB_LIBRARY) \
    X(CALL_REQUIRES_NEWER_DRIVER) X(DEVICE_UNAVAILABLE) X(NO_DEVICE) X(INVALID_DEVICE) \
    X(DEVICE_NOT_LICENSED) X(INVALID_IMAGE) X(INVALID_CONTEXT) X(NO_BINARY_FOR_GPU) \
    X(ECC_UNCORRECTABLE) X(INVALID_PTX) X(JIT_COMPILER_NOT_FOUND) X(UNSUPPORTED_PTX_VERSION) \
    X(JIT_COMPILATION_DISABLED) X(SHARED_OBJECT_INIT_FAILED) X(OPERATING_SYSTEM) \
    X(INVALID_HANDLE) X(NOT_FOUND) X(NOT_READY) X(ILLEGAL_ADDRESS) X(LAUNCH_OUT_OF_RESOURCES) \
    X(LAUNCH_TIMEOUT) X(ASSERT) X(HARDWARE_STACK_ERROR) X(ILLEGAL_INSTRUCTION) \
    X(MISALIGNED_ADDRESS) X(INVALID_PC) X(LAUNCH_FAILED) X(NOT_PERMITTED) X(NOT_SUPPORTED) \
    X(SYSTEM_NOT_READY) X(SYSTEM_DRIVER_MISMATCH) X(COMPAT_NOT_SUPPORTED_ON_DEVICE) \
    X(MPS_CONNECTION_FAILED) X(ILLEGAL_STATE) X(STREAM_CAPTURE_UNSUPPORTED) \
    X(STREAM_CAPTURE_INVALIDATED) X(STREAM_CAPTURE_MERGE) X(STREAM_CAPTURE_UNMATCHED) \
    X(STREAM_CAPTURE_UNJOINED) X(STREAM_CAPTURE_ISOLATION) X(STREAM_CAPTURE_IMPLICIT) \
    X(CAPTURED_EVENT) X(STREAM_CAPTURE_WRONG_THREAD) X(GRAPH_EXEC_UPDATE_FAILURE) X(UNKNOWN)
/* clang-format on */

static CUresult name_error(CUresult error, const char **name) {
#define AS_CASE(suffix)                \
    case CUDA_ERROR_##suffix:          \
        *name = "CUDA_ERROR_" #suffix; \
        break;
    switch (error) {
        ERRORS(AS_CASE)
    default:
        *name = error == CUDA_SUCCESS ? "CUDA_SUCCESS" : NULL;
    }
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
    DBL_CALL(0);
    return name_error(error, pStr);
}

CUresult cuGetErrorString(CUresult error, const char **pStr) {
    DBL_CALL(0);
    return name_error(error, pStr);
}

CUresult driver_status(int injected) {
    if (!dbl_is_initialized())
        return CUDA_ERROR_NOT_INITIALIZED;
    dbl_context *context = dbl_current();
    bool is_fault =
        injected == CUDA_ERROR_ILLEGAL_ADDRESS ||
        (injected >= CUDA_ERROR_HARDWARE_STACK_ERROR && injected <= CUDA_ERROR_LAUNCH_FAILED);
    if (is_fault && !context->fault)
        context->fault = injected;
    return context->fault ? context->fault : injected;
}

/* ---- Start-up ---- */

int driver_version(void) {
    int version = (int)dbl_setting_number("DRIVER", 0);
    return version ? version : dbl_cuda_version();
}

CUresult cuDriverGetVersion(int *driverVersion) {
    DBL_CALL(0);
    *driverVersion = driver_version();
    return CUDA_SUCCESS;
}

/* Fills in which of the machine's GPUs each ordinal stands for, and gives their number. */
static int visible_gpus(int gpus[DBL_MAX_GPUS]) {
    int present = (int)dbl_setting_number("GPUS", 0), count = 0;
    DBL_MODELLED(present >= 0 && present <= DBL_MAX_GPUS, "%d GPUs", present);
    const char *mask = getenv("CUDA_VISIBLE_DEVICES");
    while (count < present) {
        char *end = NULL;
        long gpu = mask ? strtol(mask, &end, 10) : count;
        if (gpu < 0 || gpu >= present || (mask && end == mask))
            break;
        gpus[count++] = (int)gpu;
        if (mask)
            mask = end + (*end == ',');
    }
    return count;
}

CUresult cuInit(unsigned Flags) {
    DBL_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(Flags == 0, "the flags must be 0");
    int gpus[DBL_MAX_GPUS];
    if (visible_gpus(gpus) == 0)
        return CUDA_ERROR_NO_DEVICE;
    dbl_initialize(driver_version());
    return dbl_is_initialized() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

/* ---- Devices ---- */

#define BUS_ID "0000:%02X:00.0"
#define DEVICE_CALL(failure)   \
    DBL_CALL(failure);         \
    if (!dbl_is_initialized()) \
    return CUDA_ERROR_NOT_INITIALIZED

/* The device's index among all the machine's GPUs, which is how the settings list them. */
static int gpu_of(CUdevice device) {
    int gpus[DBL_MAX_GPUS], count = visible_gpus(gpus);
    DBL_REQUIRE(device >= 0 && device < count, "there is no device %d", device);
    return gpus[device];
}

CUresult cuDeviceGetCount(int *count) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    int gpus[DBL_MAX_GPUS];
    *count = visible_gpus(gpus);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    gpu_of(ordinal);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    snprintf(name, (size_t)len, "CUDA double %d (not a GPU)", gpu_of(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    DBL_REQUIRE(len >= 13, "a PCI bus id takes 13 bytes, not %d", len);
    snprintf(pciBusId, (size_t)len, BUS_ID, gpu_of(dev) + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    int gpus[DBL_MAX_GPUS], count = visible_gpus(gpus);
    for (*dev = 0; *dev < count; ++*dev) {
        char id[24];
        snprintf(id, sizeof id, BUS_ID, gpus[*dev] + 1);
        if (strcasecmp(id, pciBusId) == 0)
            return CUDA_SUCCESS;
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    *bytes = (size_t)dbl_setting_number("MEMORY", gpu_of(dev));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
    DEVICE_CALL(CUDA_ERROR_UNKNOWN);
    int gpu = gpu_of(dev), capability = (int)dbl_setting_number("CAPABILITY", gpu);
    const struct {
        CUdevice_attribute attribute;
        int value;
    } known[] = {
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, capability / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, capability % 10},
        /* There are few, so that grids sized by this are small and their threads must loop. */
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 2},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1500000},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 5000000},
        {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 128},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, gpu + 1},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
    };
    size_t row = 0;
    while (row < DBL_COUNT(known) && known[row].attribute != attrib)
        row++;
    DBL_MODELLED(row < DBL_COUNT(known), "device attribute %d", attrib);
    *pi = known[row].value;
    return CUDA_SUCCESS;
}

/* ---- Contexts ---- */

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
    DEVICE_CALL(CUDA_ERROR_DEVICE_UNAVAILABLE);
    int gpu = gpu_of(dev);
    dbl_context *context = &dbl_contexts[gpu];
    if (context->references == 0)
        *context = (dbl_context){.ordinal = dev,
                                 .capability = (int)dbl_setting_number("CAPABILITY", gpu),
                                 .memory = (size_t)dbl_setting_number("MEMORY", gpu)};
    context->references++;
    dbl_counts.live_objects++;
    *pctx = (CUcontext)context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    DBL_ENTER(CUDA_ERROR_UNKNOWN);
    dbl_context *context = &dbl_contexts[gpu_of(dev)];
    DBL_REQUIRE(context->references > 0, "the context of GPU %d is not retained", dev);
    if (context->references == 1) {
        dbl_run_context(context);
        if (dbl_setting_number("LEAKS", 0))
            dbl_check_leaks(context);
    }
    context->references--;
    dbl_counts.live_objects--;
    return injected;
}

static void push(CUcontext handle) {
    dbl_context_stack *stack = dbl_thread_contexts();
    int gpu = 0;
    while (gpu < DBL_MAX_GPUS && (void *)handle != &dbl_contexts[gpu])
        gpu++;
    if (gpu == DBL_MAX_GPUS || dbl_contexts[gpu].references == 0)
        dbl_finding("bad handle", "%p is not a live context", (void *)handle);
    if (stack->depth == DBL_MAX_CONTEXT_DEPTH)
        dbl_finding("leak", "contexts are being pushed and not popped");
    stack->items[stack->depth++] = &dbl_contexts[gpu];
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
    DEVICE_CALL(0);
    push(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
    DEVICE_CALL(0);
    dbl_context_stack *stack = dbl_thread_contexts();
    if (stack->depth == 0)
        dbl_finding("no current context", "there is none to pop");
    stack->depth--;
    if (pctx)
        *pctx = (CUcontext)stack->items[stack->depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    DEVICE_CALL(0);
    dbl_context_stack *stack = dbl_thread_contexts();
    if (stack->depth > 0)
        stack->depth--;
    if (ctx)
        push(ctx);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
    DEVICE_CALL(0);
    const dbl_context_stack *stack = dbl_thread_contexts();
    *pctx = stack->depth ? (CUcontext)stack->items[stack->depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    DEVICE_CALL(0);
    *device = dbl_current()->ordinal;
    return CUDA_SUCCESS;
}
