/* What an engine gives the benchmark's worker. Each engine is linked into a program of its own. */
#ifndef RN_BENCH_ENGINES_ENGINE_H
#define RN_BENCH_ENGINES_ENGINE_H

#include <stddef.h>
#include <stdint.h>

enum { MAX_FEEDS = 8, MAX_FETCHES = 8, MAX_RANK = 8 };

/* X(NumPy's name, bytes, runnel's, TensorFlow's, ONNX's) */
#define BENCH_DTYPES(X)                \
    X(float32, 4, F32, FLOAT, FLOAT)   \
    X(float64, 8, F64, DOUBLE, DOUBLE) \
    X(int32, 4, I32, INT32, INT32)     \
    X(int64, 8, I64, INT64, INT64)     \
    X(uint8, 1, U8, UINT8, UINT8)      \
    X(bool, 1, BOOL, BOOL, BOOL)

typedef struct {
    const char *name;
    size_t dtype; /* its place in BENCH_DTYPES */
    int rank;
    int64_t dims[MAX_RANK];
    void *data; /* aligned to 64 bytes, so that no engine has to copy it */
    size_t bytes;
} feed;

typedef struct {
    const char *model; /* a file in the engine's own format */
    int threads;
    feed feeds[MAX_FEEDS];
    char *const *fetches;
    size_t feed_count, fetch_count;
} job;

typedef struct {
    size_t dtype;
    const void *data;
    size_t bytes;
} answer;

/* An engine keeps its one job until the process ends. On a failure it calls `fail`. */
void engine_open(const job *work);
void engine_run(void);
/* A result of the last run. */
answer engine_answer(size_t index);
const char *engine_version(void);

/* The place of an engine's own code for a dtype, in its list of one for each. */
size_t find_dtype(const int *codes, int code);
_Noreturn void fail(const char *message);

#endif
