/* The table of fuzz targets, and those that read something other than a model. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/library_headers.h"
#include "cli/io/source.h"
#include "graph/device_spec.h"
#include "tensor/tensor.h"
#include "tests/fuzz/fuzz.h"

static void insist(bool promise, const char *what) {
    if (promise)
        return;
    printf("runnel broke a promise: %s. Its last message: %s\n", what, rn_error_message());
    fflush(stdout);
    abort();
}

void fuzz_write(const char *path, rn_bytes bytes) {
    remove(path); /* ext4 sends a file to the disk at once if it was truncated and rewritten */
    FILE *file = fopen(path, "wb");
    insist(file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size && !fclose(file),
           "none, but the input cannot be written");
}

const char *fuzz_file(rn_bytes input) {
    fuzz_write("input", input);
    return "input";
}

rn_status fuzz_check(rn_status status) {
    insist(status != RN_INTERNAL, "no input causes RN_INTERNAL");
    insist(!status || *rn_error_message(), "a failure has a message");
    return status;
}

/* Converting reads every element, so a tensor that overruns its file is seen. */
static void use_and_free(rn_tensor *tensor) {
    rn_tensor *converted = NULL;
    fuzz_check(rn_tensor_convert(tensor, RN_F64, &converted));
    rn_tensor_free(converted);
    rn_tensor_free(tensor);
}

static void fuzz_tensor_file(rn_bytes input) {
    static const char *const names[] = {NULL, "w"};
    for (size_t i = 0; i < RN_COUNT(names); i++) {
        rn_tensor *tensor = NULL;
        if (!fuzz_check(rn_tensor_decode(input.data, input.size, names[i], &tensor)))
            use_and_free(tensor);
    }
}

/* A checkpoint is a safetensors file too. */
static void fuzz_safetensors(rn_bytes input) {
    fuzz_tensor_file(input);
    rn_graph *graph = NULL;
    rn_session *session = NULL;
    rn_options *options = NULL;
    insist(!rn_graph_parse("var w = ones([2])\n"
                           "step = adam(reduce_sum(w * random_uniform([2], seed=1)))",
                           &graph) &&
               !rn_options_create(&options) && !rn_options_set(options, "threads", "1") &&
               !rn_options_set(options, "disable", "cuda") &&
               !rn_options_set(options, "log", "off") &&
               !rn_session_create(graph, options, &session),
           "a session can be made");
    const char *position = NULL;
    fuzz_check(rn_session_restore(session, fuzz_file(input), &position));
    rn_fetch step = {"step", NULL};
    insist(!rn_session_run(session, NULL, 0, &step, 1), "the session stays usable");
    rn_tensor_free(step.tensor);
    rn_session_free(session);
    rn_options_free(options);
    rn_graph_free(graph);
}

/* As `--feed` reads it, for inputs of several types. */
static void fuzz_feed(rn_bytes input) {
    static rn_graph *graph;
    if (!graph)
        rn_graph_parse("input a: f32[n, m]; input b: i64[n]; input c: u8[n, 3, 8, 8]; input d: "
                       "bool; input e: f64[n, m]",
                       &graph);
    insist(graph, "the inputs can be declared");
    const char *path = fuzz_file(input);
    for (size_t i = 0; i < rn_graph_count(graph, RN_INPUTS); i++) {
        cli_source source = {.path = path,
                             .member = i == 4 ? "2..3,a" : NULL,
                             .target = rn_graph_at(graph, RN_INPUTS, i),
                             .hints = {i == 1 ? ',' : 0, i == 2 ? 1 : CLI_GUESS},
                             .quiet = true};
        rn_tensor *tensor = NULL;
        if (cli_source_read(&source, &tensor))
            rn_tensor_free(tensor);
        else
            use_and_free(tensor);
    }
}

/* All the short strings that users give: a device, and also an option's value and a literal. */
static void fuzz_string(rn_bytes input) {
    char *text = calloc(input.size + 1, 1);
    insist(text, "none, but memory ran out");
    memcpy(text, input.data, input.size);
    rn_device_spec spec, again;
    if (!fuzz_check(rn_device_spec_parse(text, &spec))) {
        rn_label canonical = rn_device_spec_label(&spec);
        insist(!rn_device_spec_parse(canonical.text, &again) &&
                   !strcmp(rn_device_spec_label(&again).text, canonical.text),
               "a device's canonical form reads back as itself");
    }
    rn_options *options = NULL;
    rn_options_create(&options);
    for (size_t i = 0; rn_option_at(i); i++)
        fuzz_check(rn_options_set(options, rn_option_at(i)->key, text));
    rn_options_free(options);
    rn_tensor *tensor = NULL;
    if (!fuzz_check(rn_tensor_parse(text, RN_NO_DTYPE, &tensor)))
        use_and_free(tensor);
    free(text);
}

/* Whatever card is accepted must give every op a time, and a way to place it. */
static void fuzz_card(rn_bytes input) {
    static rn_graph *graph;
    if (!graph)
        rn_graph_parse("x = random_uniform([8, 8]); y = softmax(x @ x + 1)", &graph);
    rn_options *options = NULL;
    rn_session *session = NULL;
    rn_report *report = NULL;
    insist(graph && !rn_options_create(&options) && !rn_options_set(options, "log", "off") &&
               !rn_options_set(options, "disable", "openblas") &&
               !rn_options_set(options, "placement", "cost"),
           "the options can be set");
    rn_label path = rn_label_printf("./%s", fuzz_file(input));
    if (!fuzz_check(rn_options_set(options, "sim_gpus", path.text))) {
        insist(!rn_session_create(graph, options, &session) &&
                   !rn_session_explain(session, NULL, 0, &(rn_fetch){"y", NULL}, 1, &report),
               "a graph can be placed on any card");
        for (size_t i = 0; rn_report_placement(report, i); i++)
            insist(isfinite(rn_report_placement(report, i)->seconds), "every time is a number");
    }
    rn_report_free(report);
    rn_session_free(session);
    rn_options_free(options);
}

static void fuzz_library(rn_bytes input) {
    rn_arena arena = {0};
    rn_library_headers headers;
    insist(!rn_library_headers_read(input.data, input.size, &arena, &headers) && headers.own_name &&
               headers.needs,
           "any bytes have headers, if only empty ones");
    rn_arena_release(&arena);
    rn_dll_inspect(input.data, input.size);
    rn_shared_inspect(fuzz_file(input));
}

/* Formats are told apart by content, so targets that share a function differ in their seeds. */
const fuzz_target fuzz_targets[] = {
    {"rnl", fuzz_model, false},
    {"graphdef", fuzz_model, true},
    {"savedmodel", fuzz_saved_model, true},
    {"pbtxt", fuzz_saved_model, false},
    {"bundle", fuzz_bundle, false},
    {"onnx", fuzz_model, true},
    {"npy", fuzz_tensor_file, false},
    {"tensor_proto", fuzz_tensor_file, true},
    {"safetensors", fuzz_safetensors, false},
    {"npz", fuzz_feed, false},
    {"table", fuzz_feed, false},
    {"idx", fuzz_feed, false},
    {"picture", fuzz_feed, false},
    {"device", fuzz_string, false},
    {"card", fuzz_card, false},
    {"library", fuzz_library, false},
    {0},
};
