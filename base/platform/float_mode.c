/* The thread's floating-point mode. */
#include "base/platform/float_mode.h"

/* Saving the whole environment costs more than a small run, so the usual mode is told by the
 * processor's registers. */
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

static bool is_usual(void) {
    uint16_t x87; /* where the C library looks up how to round */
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

static bool is_usual(void) {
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
static bool is_usual(void) {
    return false;
}
#endif

void rn_float_mode_enter(rn_float_mode *out_host) {
    out_host->flags = read_flags();
    out_host->is_unusual = !is_usual();
    if (!out_host->is_unusual)
        return;
    fegetenv(&out_host->environment);
    fesetenv(FE_DFL_ENV);
    stop_flushing(); /* which is no part of C's environment */
}

rn_status rn_float_mode_leave(const rn_float_mode *host, rn_status status) {
    if (host->is_unusual)
        fesetenv(&host->environment);
    if (read_flags() != host->flags)
        write_flags(host->flags);
    return status;
}
