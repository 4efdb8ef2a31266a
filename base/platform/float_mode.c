/* Saving and restoring the thread's floating-point mode, with a fast path for the default mode. */
#include "base/platform/float_mode.h"

/* fegetenv costs more than a small run does. So the control registers are read directly, and the
 * whole environment is saved only if they differ from the default. */
#if defined(__x86_64__) && defined(__GNUC__)
#include <xmmintrin.h>

enum { SSE_DEFAULT = 0x1f80, SSE_FLAGS = 0x3f, X87_DEFAULT = 0x3f, X87_ROUNDING_AND_TRAPS = 0xc3f };

static uint32_t read_flags(void) {
    return _mm_getcsr();
}
static void write_flags(uint32_t flags) {
    _mm_setcsr(flags);
}
static void stop_flushing(void) {
    _mm_setcsr(SSE_DEFAULT);
}

static bool is_default_mode(void) {
    uint16_t x87; /* the C library reads the rounding mode from here */
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (_mm_getcsr() & ~(uint32_t)SSE_FLAGS) == SSE_DEFAULT &&
           (x87 & X87_ROUNDING_AND_TRAPS) == X87_DEFAULT;
}
#elif defined(__aarch64__) && defined(__GNUC__)
static uint32_t read_flags(void) {
    uint64_t flags;
    __asm__ volatile("mrs %0, fpsr" : "=r"(flags));
    return (uint32_t)flags;
}

static void write_flags(uint32_t flags) {
    __asm__ volatile("msr fpsr, %0" : : "r"((uint64_t)flags));
}
static void stop_flushing(void) {
    __asm__ volatile("msr fpcr, xzr");
}

static bool is_default_mode(void) {
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return !control;
}
#else
static uint32_t read_flags(void) {
    return 0;
}
static void write_flags(uint32_t flags) {
    (void)flags;
}
static void stop_flushing(void) {}
static bool is_default_mode(void) {
    return false;
}
#endif

void rn_float_mode_enter(rn_float_mode *out_host) {
    out_host->flags = read_flags();
    out_host->is_custom = !is_default_mode();
    if (!out_host->is_custom)
        return;
    fegetenv(&out_host->environment);
    fesetenv(FE_DFL_ENV);
    stop_flushing(); /* flush-to-zero is not part of C's floating-point environment */
}

rn_status rn_float_mode_leave(const rn_float_mode *host, rn_status status) {
    if (host->is_custom)
        fesetenv(&host->environment);
    if (read_flags() != host->flags)
        write_flags(host->flags);
    return status;
}
