/* Fibers: a stack for each thread of a block, so that it can stop at a barrier. */
#ifndef RN_TESTS_DOUBLES_MACHINE_FIBER_H
#define RN_TESTS_DOUBLES_MACHINE_FIBER_H

#if defined(__x86_64__) && !defined(DBL_PORTABLE_FIBERS)
#define DBL_FAST_FIBERS
typedef void *dbl_registers; /* the stack pointer; the other registers are on that stack */
#else
#include <ucontext.h>
typedef ucontext_t dbl_registers;
#endif

enum { DBL_STACK_SIZE = 128 << 10 };

/* A zeroed fiber stands for the calling thread's own stack. */
typedef struct dbl_fiber {
    char *stack;
    dbl_registers registers;
} dbl_fiber;

/* `body` starts at the first switch to the fiber, and must not return. */
void dbl_fiber_create(dbl_fiber *fiber, void (*body)(void));
void dbl_fiber_switch(dbl_fiber *from, dbl_fiber *to);

#endif
