/* Times one engine on one model, in rounds that the driver asks for.
 *
 * It prints the engine's version as soon as it has the first answer. Then for each number of
 * seconds on stdin it runs that long, and prints the seconds a run took. It saves the answers with
 * which the first round ends. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/clock.h"
#include "bench/engines/engine.h"

enum { ALIGNMENT = 64, JOB_ARGUMENTS = 4, FEED_ARGUMENTS = 4 };

#define AS_ROW(numpy, bytes, runnel, tensorflow, onnx) {#numpy, bytes},
static const struct {
    const char *name;
    size_t size;
} dtypes[] = {BENCH_DTYPES(AS_ROW)};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    exit(1);
}

size_t find_dtype(const int *codes, int code) {
    for (size_t dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (codes[dtype] == code)
            return dtype;
    fail("a result has an unknown dtype");
}

static size_t parse_dtype(const char *name) {
    for (size_t dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (strcmp(name, dtypes[dtype].name) == 0)
            return dtype;
    fail("unknown dtype");
}

/* The arguments are NAME DTYPE DIMS FILE. */
static feed read_feed(char *const *arguments) {
    feed input = {.name = arguments[0], .dtype = parse_dtype(arguments[1])};
    input.bytes = dtypes[input.dtype].size;
    for (char *dims = arguments[2]; *dims; input.rank++) {
        if (input.rank == MAX_RANK)
            fail("bad dimensions");
        input.dims[input.rank] = strtoll(dims, &dims, 10);
        input.bytes *= (size_t)input.dims[input.rank];
    }
    input.data = aligned_alloc(ALIGNMENT, (input.bytes / ALIGNMENT + 1) * ALIGNMENT);
    FILE *file = fopen(arguments[3], "rb");
    if (!input.data || !file || fread(input.data, 1, input.bytes, file) != input.bytes)
        fail("cannot read a feed");
    fclose(file);
    return input;
}

/* Each is a line "DTYPE BYTES", and then those bytes. */
static void save_answers(const char *path, size_t count) {
    FILE *file = fopen(path, "wb");
    if (!file)
        fail("cannot write the answers");
    for (size_t i = 0; i < count; i++) {
        answer result = engine_answer(i);
        fprintf(file, "%s %zu\n", dtypes[result.dtype].name, result.bytes);
        if (result.bytes)
            fwrite(result.data, 1, result.bytes, file);
    }
    if (ferror(file) || fclose(file))
        fail("cannot write the answers");
}

/* Reads the clock ever more rarely, because it costs about as much as the smallest runs. */
static double seconds_a_run(double duration) {
    double start = now(), elapsed;
    int64_t runs = 0;
    do {
        for (int64_t end = runs + runs / 8 + 1; runs < end; runs++)
            engine_run();
        elapsed = now() - start;
    } while (elapsed < duration);
    return elapsed / (double)runs;
}

static void read_job(int argc, char **argv, job *work) {
    int at = JOB_ARGUMENTS;
    for (;
         at + FEED_ARGUMENTS < argc && strcmp(argv[at], "--") != 0 && work->feed_count < MAX_FEEDS;
         at += FEED_ARGUMENTS)
        work->feeds[work->feed_count++] = read_feed(&argv[at]);
    if (at >= argc || strcmp(argv[at++], "--") != 0 || argc - at > MAX_FETCHES)
        fail("arguments: MODEL THREADS ANSWER_FILE [NAME DTYPE 'DIM DIM...' FILE]... -- FETCH...");
    work->model = argv[1];
    work->threads = (int)strtol(argv[2], NULL, 10);
    work->fetches = &argv[at];
    work->fetch_count = (size_t)(argc - at);
}

int main(int argc, char **argv) {
    static job work;
    read_job(argc, argv, &work);
    engine_open(&work);
    engine_run();
    puts(engine_version());
    bool is_saved = false;
    for (char line[64]; fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        double duration = strtod(line, NULL);
        seconds_a_run(duration / 4); /* another engine has just had the caches */
        double seconds = seconds_a_run(duration);
        if (!is_saved)
            save_answers(argv[3], work.fetch_count);
        is_saved = true;
        printf("%.6e\n", seconds);
    }
    return 0;
}
