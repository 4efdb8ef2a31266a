/* Kernel descriptors as text, for the compiler's dumps. */
#ifndef RN_OPS_KERNEL_PRINT_H
#define RN_OPS_KERNEL_PRINT_H

#include "ops/kernel.h"

/* Adds the family's own fields on one line, such as "m=2, n=2, k=4". */
void rn_kernel_print_fields(const rn_kernel_desc *desc, rn_text *text);
/* Adds a line for each instruction or piece, after `indent` spaces. Operand i is written as a
 * percent sign and numbers[i]. */
void rn_kernel_print_body(const rn_kernel_desc *desc, const int *numbers, int indent,
                          rn_text *text);
void rn_scalar_print(rn_dtype dtype, rn_scalar value, rn_text *text);

#endif
