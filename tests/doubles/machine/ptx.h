/* The PTX instructions that kernels may use in `asm` statements. */
#ifndef RN_TESTS_DOUBLES_MACHINE_PTX_H
#define RN_TESTS_DOUBLES_MACHINE_PTX_H

#include "tests/doubles/machine/call.h"

typedef struct dbl_instruction {
    /* The instruction, with no blanks among its operands, and each operand replaced by the letter
     * of its constraint. A number is `n`. An example is "cvt.rn.f16x2.f32 r,f,f". */
    const char *form;
    int results;    /* how many of the first operands it writes */
    int capability; /* the first architecture that has it, such as 80 */
    /* Takes the bits of the operands in their order, and replaces those of the results. */
    void (*run)(uint64_t *operands, int variant);
    int variant; /* tells apart the instructions that share a function */
} dbl_instruction;

/* Ends with a zeroed row. A compiled kernel refers to an instruction by its position. */
extern const dbl_instruction dbl_instructions[];

/* Forgets the asynchronous copies of the block that has ended. */
void dbl_ptx_end_block(void);

#endif
