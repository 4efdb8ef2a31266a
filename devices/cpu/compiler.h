/* Compiler hints beyond C11: inlining, unrolling and spin-wait pauses. Each may be ignored. */
#ifndef RN_DEVICES_CPU_COMPILER_H
#define RN_DEVICES_CPU_COMPILER_H

#if defined(__x86_64__) || defined(_M_X64)
#define RN_CPU_X86_64 1
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define RN_CPU_ARM64 1
#endif

/* Forces inlining, so that constant arguments specialise the function as a template would. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(RN_CPU_SMALL_CODE)
#define RN_CPU_INLINE static inline __attribute__((always_inline))
#else
#define RN_CPU_INLINE static inline
#endif

/* RN_CPU_UNROLL unrolls a short loop fully, so that the arrays it indexes can live in registers.
 * RN_CPU_UNROLL_BY_4 cuts the overhead of a long loop. RN_CPU_INDEPENDENT promises that no
 * iteration reads what another writes, so that the loop can be vectorised. */
#if defined(__GNUC__) && !defined(__clang__) && !defined(RN_CPU_SMALL_CODE)
#define RN_CPU_UNROLL _Pragma("GCC unroll 16")
#define RN_CPU_UNROLL_BY_4 _Pragma("GCC unroll 4")
#define RN_CPU_INDEPENDENT _Pragma("GCC ivdep")
#else
#define RN_CPU_UNROLL
#define RN_CPU_UNROLL_BY_4
#define RN_CPU_INDEPENDENT
#endif

#ifdef __GNUC__
#define RN_CPU_NOINLINE static __attribute__((noinline))
#else
#define RN_CPU_NOINLINE static
#endif

/* Tells the processor that the thread is in a spin-wait loop. */
#if defined(__GNUC__) && defined(RN_CPU_X86_64)
#define RN_CPU_PAUSE() __builtin_ia32_pause()
#elif defined(__GNUC__) && defined(RN_CPU_ARM64)
#define RN_CPU_PAUSE() __asm__ volatile("isb") /* "yield" does not pause on most cores */
#else
#define RN_CPU_PAUSE() ((void)0)
#endif

#endif
