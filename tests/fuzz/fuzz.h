/* What is fuzzed: every reader of bytes that come from outside. */
#ifndef RN_TESTS_FUZZ_FUZZ_H
#define RN_TESTS_FUZZ_FUZZ_H

#include "base/platform/file.h"

/* A target takes any bytes. It aborts, as a sanitizer would, where runnel breaks a promise. */
typedef struct fuzz_target {
    const char *name; /* and that of its folder in inputs/ */
    void (*run)(rn_bytes input);
    bool is_protobuf;
} fuzz_target;

/* Ended by one with no name. */
extern const fuzz_target fuzz_targets[];

/* Loads a model, and then plans, runs and converts it. */
void fuzz_model(rn_bytes input);

/* These put the input among the files of a SavedModel: as its graph, or in the index of its
 * variables. */
void fuzz_saved_model(rn_bytes input);
void fuzz_bundle(rn_bytes input);
/* What fuzz_model does with the file that it has written. */
void fuzz_model_at(const char *path, size_t variation);

void fuzz_write(const char *path, rn_bytes bytes);
/* Writes the input to a file in the current folder, and gives its path. */
const char *fuzz_file(rn_bytes input);
/* Passes a status on, unless it is one that no input should cause, or comes with no message. */
rn_status fuzz_check(rn_status status);

#endif
