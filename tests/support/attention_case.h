/* Seeded cases of RN_ATTENTION, for every device's kernels. */
#ifndef RN_TESTS_SUPPORT_ATTENTION_CASE_H
#define RN_TESTS_SUPPORT_ATTENTION_CASE_H

#include "tests/support/kernel_case.h"

/* The masks of a case. The first three are the op's, and the others a graph's own. */
typedef enum masking {
    UNMASKED,
    BOOLEAN,
    ADDED,
    FILLED,
    GUARDED,
    GATED,
    STACKED,
    MASKINGS
} masking;

typedef struct attention_form {
    rn_dtype dtype;
    int size, value_size;
    masking masking;
    bool appends, is_ragged; /* ragged rows are not whole vectors */
} attention_form;

/* Gives the case its operands and masks. Its descriptor has all of its sizes, and one batch axis.
 */
void case_add_attention(kernel_case *c, const attention_form *form);

#endif
