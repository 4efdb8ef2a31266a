/* The calls that the host compiler puts into kernels, which are linked to machine/access.c.
 *
 * Kernels are compiled with -fsanitize=thread and a few checks of -fsanitize=undefined, but are
 * not linked with those sanitizers' libraries. The linker's --wrap sends each call to a hook. */
#ifndef RN_TESTS_DOUBLES_MACHINE_HOOKS_H
#define RN_TESTS_DOUBLES_MACHINE_HOOKS_H

#define DBL_SANITIZERS \
    "thread,alignment,bounds,signed-integer-overflow,integer-divide-by-zero,shift-exponent"

#define DBL_SIZED_HOOKS(X, size)                     \
    X(__tsan_read##size, read##size)                 \
    X(__tsan_write##size, write##size)               \
    X(__tsan_unaligned_read##size, loose_read##size) \
    X(__tsan_unaligned_write##size, loose_write##size)

/* X(the compiler's name, our function) */
#define DBL_HOOKS(X)                                        \
    DBL_SIZED_HOOKS(X, 1)                                   \
    DBL_SIZED_HOOKS(X, 2)                                   \
    DBL_SIZED_HOOKS(X, 4)                                   \
    DBL_SIZED_HOOKS(X, 8)                                   \
    DBL_SIZED_HOOKS(X, 16)                                  \
    X(__tsan_read_range, read_range)                        \
    X(__tsan_write_range, write_range)                      \
    X(__tsan_init, ignore)                                  \
    X(__tsan_func_entry, ignore)                            \
    X(__tsan_func_exit, ignore)                             \
    X(__tsan_memcpy, checked_copy)                          \
    X(__tsan_memmove, checked_copy)                         \
    X(__tsan_memset, checked_fill)                          \
    X(memcpy, checked_copy)                                 \
    X(memmove, checked_copy)                                \
    X(memset, checked_fill)                                 \
    X(__ubsan_handle_type_mismatch_v1_abort, bad_alignment) \
    X(__ubsan_handle_out_of_bounds_abort, bad_index)        \
    X(__ubsan_handle_add_overflow_abort, bad_overflow)      \
    X(__ubsan_handle_sub_overflow_abort, bad_overflow)      \
    X(__ubsan_handle_mul_overflow_abort, bad_overflow)      \
    X(__ubsan_handle_negate_overflow_abort, bad_overflow)   \
    X(__ubsan_handle_divrem_overflow_abort, bad_division)   \
    X(__ubsan_handle_shift_out_of_bounds_abort, bad_shift)

#endif
