/* Models with recorded feeds and results, run and compared. */
#ifndef RN_TESTS_SUPPORT_MODEL_CASE_H
#define RN_TESTS_SUPPORT_MODEL_CASE_H

#include "base/platform/library.h"
#include "tests/support/check.h"

enum { MOST_CASE_TENSORS = 64 };

/* Empty when zeroed. It owns its tensors. */
typedef struct model_case {
    rn_arena arena;
    const char *path; /* of the model */
    rn_feed feeds[MOST_CASE_TENSORS];
    rn_fetch expected[MOST_CASE_TENSORS];
    size_t feed_count, fetch_count;
    const char *signature, *tags; /* of a SavedModel, or NULL */
    int runs; /* if the model keeps state, the results are those of this run; otherwise 0 */
} model_case;

/* The sorted paths of the cases in $RUNNEL_SHARED/cases/KIND. Skips the test if there are none. */
rn_names shared_cases(rn_arena *arena, const char *kind);
/* Reads a folder with case.json, one model, feed_K.npy and fetch_K.npy. */
void model_case_read(const char *folder, model_case *out);
/* Fills in the tensors of a model that carries its own, as "feed:NAME" and "expected:NAME". */
void read_carried_case(const rn_graph *graph, model_case *c);
void model_case_release(model_case *c);
rn_status model_case_load(const model_case *c, rn_graph **out);

/* These give RN_OK if all is as expected; otherwise rn_error_message() says what is not. */

/* Dtypes, shapes and integers exactly. Floats within a thousandth, plus 1e-4 (1e-2 for 16 bits) of
 * the largest expected value or of 1. */
rn_status compare_with_expected(const rn_tensor *got, const rn_tensor *expected);
/* Runs twice, as the second run reuses plans and memory. Settings read "threads=1 optimize=false".
 */
rn_status model_case_run(const model_case *c, const rn_graph *graph, const char *settings);
/* Loads the case's own model first. */
rn_status model_case_check(const model_case *c, const char *settings);

#endif
