/* Fibers. swapcontext makes a system call each time, so x86-64 has a switch of its own. */
#include "tests/doubles/machine/fiber.h"

#include <string.h>
#include <sys/mman.h>

#include "tests/doubles/machine/call.h"

static char *map_stack(void) {
    enum { GUARD = 1 << 16 };
    char *mapping =
        mmap(NULL, GUARD + DBL_STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    DBL_MODELLED(mapping != MAP_FAILED &&
                     mprotect(mapping + GUARD, DBL_STACK_SIZE, PROT_READ | PROT_WRITE) == 0,
                 "the host cannot map a stack");
    return mapping + GUARD;
}

#ifdef DBL_FAST_FIBERS

void dbl_swap_stacks(void **save, void *load);
__asm__(".pushsection .text\n"
        ".globl dbl_swap_stacks\n"
        ".hidden dbl_swap_stacks\n"
        "dbl_swap_stacks:\n"
        "  push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx\n"
        "  ret\n"
        ".popsection");

void dbl_fiber_create(dbl_fiber *fiber, void (*body)(void)) {
    static size_t fiber_count;
    /* Stacks that all end at one offset in their pages would compete for the same cache sets. */
    size_t stagger = fiber_count++ % 16 * 256;
    fiber->stack = map_stack();
    /* Six saved registers, where to return to, and the return address that `body` never uses. */
    void **top = (void **)(fiber->stack + DBL_STACK_SIZE - stagger);
    memcpy(top - 2, &body, sizeof body);
    fiber->registers = top - 8;
}

void dbl_fiber_switch(dbl_fiber *from, dbl_fiber *to) {
    dbl_swap_stacks(&from->registers, to->registers);
}

#else

void dbl_fiber_create(dbl_fiber *fiber, void (*body)(void)) {
    fiber->stack = map_stack();
    getcontext(&fiber->registers);
    fiber->registers.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = DBL_STACK_SIZE};
    makecontext(&fiber->registers, body, 0);
}

void dbl_fiber_switch(dbl_fiber *from, dbl_fiber *to) {
    swapcontext(&from->registers, &to->registers);
}

#endif
