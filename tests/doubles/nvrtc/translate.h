/* Rewrites what CUDA has and C++ lacks, in preprocessed source. */
#ifndef RN_TESTS_DOUBLES_NVRTC_TRANSLATE_H
#define RN_TESTS_DOUBLES_NVRTC_TRANSLATE_H

#include <stdio.h>

/* Writes the text as C++ for the host: kernels, shared memory and `asm` statements. */
void translate_source(const char *text, int architecture, FILE *out);

/* Writes a call in place of the `asm` statement whose keyword ends at `at`, and returns where its
 * closing bracket ends. A statement that the doubles refuse becomes an error of the compiler's. */
const char *translate_asm(const char *at, int architecture, FILE *out);

#endif
