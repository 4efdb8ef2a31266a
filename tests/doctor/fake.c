/* A library with one fault, chosen by a macro. In front of a double, it replaces only these calls.
 */
#define _GNU_SOURCE /* RTLD_NEXT */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef INIT
int cuInit(unsigned flags) {
    return INIT;
}
#endif

#ifdef DRIVER_VERSION
int cuDriverGetVersion(int *version) {
    *version = DRIVER_VERSION;
    return 0;
}
#endif

#ifdef STUB
int cuDriverGetVersion(int *version) {
    return 34;
}
#endif

#ifdef ON_LOAD
__attribute__((constructor)) static void on_load(void) {
    (void)(ON_LOAD);
}
#endif

#ifdef PROPERTY
int PROPERTY(int which, int *value) {
    *value = (int[]){MAJOR, 4, 1}[which];
    return 0;
}
#endif

#ifdef BUS_REVERSED
int cuDeviceGetPCIBusId(char *id, int size, int device) {
    snprintf(id, (size_t)size, "0000:%02d:00.0", 9 - device);
    return 0;
}
#endif

#ifdef FIRST_GPU_HELD
int cuDevicePrimaryCtxRetain(void **context, int device) {
    int (*retain)(void **, int) = (int (*)(void **, int))dlsym(RTLD_NEXT, __func__);
    return device == 0 ? 46 : retain(context, device);
}
#endif

/* Older and newer generations of calls, whose signatures differ from those that runnel declares. */
#ifdef OTHER_GENERATIONS
void cuMemAlloc(void) {
    abort();
}
void cuDeviceTotalMem(void) {
    abort();
}
void cuCtxPushCurrent(void) {
    abort();
}
void cuCtxCreate_v4(void) {
    abort();
}
void cuCtxSynchronize_v2(void) {
    abort();
}
#endif

/* To be preloaded: what a device cgroup does. */
#ifdef FORBID_DEVICES
int open(const char *path, int flags, int mode) {
    if (strstr(path, "/dev/nvidia")) {
        errno = EPERM;
        return -1;
    }
    return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, "open"))(path, flags, mode);
}
#endif
