/* A session with its feeds, fetches and log, for the tests on the doubles. */
#ifndef RN_TESTS_GPU_SCENE_H
#define RN_TESTS_GPU_SCENE_H

#include "tests/doubles/use.h"
#include "tests/support/check.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define GPU_0 "/device:GPU:0"
#define GPU_1 "/device:GPU:1"
#define CPU_0 "/device:CPU:0"

enum { MOST_TENSORS = 4 };

typedef struct scene {
    rn_session *session;
    rn_feed feeds[MOST_TENSORS];
    rn_fetch fetches[MOST_TENSORS];
    size_t feed_count, fetch_count;
    char names[2 * MOST_TENSORS][32];
    char warnings[8192]; /* the log's lines from warnings up */
} scene;

/* A graph that needs the driver and each of the four libraries, a line for each. Its nodes are
 * features and pooled (cuDNN), scores (cuBLAS), noise (cuRAND) and result (NVRTC). */
extern const char every_library[];

/* `options` is "key=value key=value". Each input gets seeded values, with `rows` for its unknown
 * dimensions: floats in (-1, 1), and integers that are 0 or 1. The outputs are fetched. */
void scene_open(scene *s, const char *source, const char *options, int64_t rows);
/* The same for a file. */
void scene_load(scene *s, const char *path, const char *options, int64_t rows);
/* Replaces the feeds by new tensors of other values. `rows` is their first dimension, unless 0. */
void scene_feed_anew(scene *s, int64_t rows, uint64_t seed);
rn_status scene_run(scene *s);
void scene_close(scene *s);

/* Whether their fetches agree, to 1e-4 of the largest value of each. */
bool scenes_agree(const scene *s, const scene *wanted);
/* Whether their fetches have the same bits. */
bool scenes_are_identical(const scene *s, const scene *wanted);
bool tensor_is_close(const rn_tensor *got, const float *wanted);
/* The next run of `s` gives what the first run of that graph gives on the CPU. */
void assert_runs_as_on_cpu(scene *s, const char *source, int64_t rows);
/* Every node with that name, or else of that op, is on that device; and there is one. */
void assert_placed(scene *s, const char *name_or_op, const char *device);
/* The doubles hold no memory, handle or context. */
void assert_all_returned(void);

#endif
