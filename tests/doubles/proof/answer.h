/* Questions for the doubles, whose expected answers are those that an H100 gave.
 *
 * A test describes what the doubles did as a line of words, and compares that with the card's line.
 * A question has the section and the name that it has in the card's record, so that the expected
 * lines can be checked against that record wherever it is at hand. */
#ifndef RN_TESTS_DOUBLES_PROOF_ANSWER_H
#define RN_TESTS_DOUBLES_PROOF_ANSWER_H

#include "tests/doubles/proof/program.h"

/* A status of that library as a word, such as SUCCESS or INVALID_VALUE. */
const char *driver_word(CUresult status);
const char *cublas_word(cublasStatus_t status);
const char *cudnn_word(cudnnStatus_t status);
const char *curand_word(curandStatus_t status);

/* Adds words to the answer. */
void answer_add(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Adds the word for a status, and returns whether that is SUCCESS. */
bool answer_status(const char *word);
/* Fails the test unless the answer is `expected`, notes the expectation, and starts a new answer.
 */
void answer_check(const char *section, const char *question, const char *expected);

/* Compares the expectations noted so far with gpu/h100/record.tsv in RUNNEL_SHARED, or skips the
 * test without it. Every row of the sections that start with `whole` must have been asked, unless
 * that is NULL. */
void assert_expectations_are_recorded(const char *whole);

#endif
