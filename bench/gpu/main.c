/* gpu_measure: describes the GPU, and times runnel on it, for scripts/gpu-check. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/gpu/measure.h"

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    fflush(stdout);
    _Exit(1);
}

void must(rn_status status) {
    if (status)
        die("%s", rn_error_message());
}

/* A replay that fails is only logged, and the plain launches in its place would pass every test. */
static void forbid_fallback(void *context, rn_log_level level, const char *line) {
    (void)context;
    if (strstr(line, "failed its check") || strstr(line, "is not replayed"))
        die("%s", line);
    if (level >= RN_LOG_WARNING)
        fprintf(stderr, "%s\n", line);
}

static rn_session *session_with(rn_graph *graph, const char *key, const char *value,
                                const char *replay) {
    rn_options *options;
    rn_session *session;
    must(rn_options_create(&options));
    must(rn_options_set(options, key, value));
    must(rn_options_set(options, "tf32", "false"));
    must(rn_options_set(options, "gpu_replay", replay));
    must(rn_options_set(options, "log", "info"));
    must(rn_options_set_log_callback(options, forbid_fallback, NULL));
    must(rn_session_create(graph, options, &session));
    rn_options_free(options);
    rn_graph_free(graph);
    return session;
}

rn_session *strict_session(rn_graph *graph) {
    return session_with(graph, "soft_placement", "false", "true");
}

rn_session *unreplayed_session(rn_graph *graph) {
    return session_with(graph, "soft_placement", "false", "false");
}

rn_session *cpu_session(rn_graph *graph) {
    return session_with(graph, "disable", "cuda", "false");
}

uint8_t random_byte(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint8_t)(*seed >> 56);
}

/* Gives a "card" line if there is a GPU, and a "lacking" line for each library that is not ok. */
static void describe(void) {
    rn_graph *graph;
    must(rn_graph_create(&graph));
    rn_session *session = strict_session(graph);
    const rn_library_info *library;
    for (size_t i = 0; (library = rn_session_library(session, i)); i++) {
        if (strcmp(library->name, "openblas") == 0)
            continue;
        if (strcmp(library->status, "ok") == 0)
            printf("library %s %s, %s\n", library->name, library->version, library->path);
        else
            printf("lacking %s is %s: %s\n", library->name, library->status, library->reason);
    }
    const rn_device_info *gpu = rn_session_device(session, 1, 0);
    if (gpu)
        printf("card %s, compute capability %d.%d, %d multiprocessors, %.1f GiB\n",
               gpu->description, gpu->compute_capability / 10, gpu->compute_capability % 10,
               gpu->processors, (double)gpu->memory_bytes / (1 << 30));
    rn_session_free(session);
}

static double positive(const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (*end || !(number > 0 && number <= 1 << 15))
        die("'%s' is not from 0 to 32768", text);
    return number;
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "describe") == 0)
        describe();
    else if (argc == 4 && strcmp(argv[1], "matmul") == 0)
        measure_matmul((int)positive(argv[2]), positive(argv[3]));
    else if (argc == 6 && strcmp(argv[1], "cnn") == 0)
        measure_cnn(argv[2], (int)positive(argv[3]), positive(argv[4]), argv[5]);
    else if (argc == 5 && strcmp(argv[1], "train") == 0)
        measure_training(argv[2], (int)positive(argv[3]), positive(argv[4]));
    else if (argc == 5 && strcmp(argv[1], "replay") == 0)
        measure_replay(argv[2], (int)positive(argv[3]), positive(argv[4]));
    else
        die("usage: gpu_measure describe | matmul SIZE SECONDS | cnn MODEL BATCH SECONDS FILE | "
            "train MODEL BATCH SECONDS | replay MODEL BATCH SECONDS");
    return 0;
}
