/* The files of a model: saved again while in use, named as an output, or outside its folder. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/deferred.h"
#include "base/text.h"
#include "tests/support/session.h"
#include "tests/support/wire.h"

/* A table has 256 KiB. Its file is made large by a hole after it, which costs no time to write. */
enum { ROWS = 64, COLUMNS = 1024, TABLE_BYTES = ROWS * COLUMNS * sizeof(float) };
enum { SMALL = 17 << 20, LARGE = RN_SMALLEST_DEFERRED_FILE };

static float table[ROWS * COLUMNS];

static wire table_of(float value) {
    for (size_t i = 0; i < RN_COUNT(table); i++)
        table[i] = value;
    return wire_raw(table, sizeof table);
}

/* Saves in place, as cp and NumPy do, and even keeps the file's time. */
static void save(const char *path, wire start, size_t hole) {
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    require(write(file, start.bytes, start.size) == (ssize_t)start.size);
    require(!ftruncate(file, (off_t)(start.size + hole)));
    require(!futimens(file, (struct timespec[]){{1, 0}, {1, 0}}) && !close(file));
}

static void save_text(const char *path, const char *text) {
    save(path, wire_raw(text, strlen(text)), 0);
}

/* Each of these saves "weights", and a "model" whose y is the sum of row i of the table. */

static void save_safetensors(float value, size_t hole) {
    char header[256];
    uint64_t length =
        (uint64_t)snprintf(header, sizeof header,
                           "{\"w\":{\"dtype\":\"F32\",\"shape\":[64,1024],\"data_offsets\":[0,%d]},"
                           "\"rest\":{\"dtype\":\"U8\",\"shape\":[%zu],\"data_offsets\":[%d,%zu]}}",
                           TABLE_BYTES, hole, TABLE_BYTES, TABLE_BYTES + hole);
    save("weights", WIRE(wire_raw(&length, 8), wire_raw(header, length), table_of(value)), hole);
    save_text("model", "input i: i64\ny = reduce_sum(load('weights', 'w')[i])");
}

static wire onnx_model(wire elements) {
    wire w = WIRE_MESSAGE(5, wire_int(1, ROWS), wire_int(1, COLUMNS), wire_int(2, 1),
                          wire_string(8, "w"), elements);
    wire gather = WIRE_MESSAGE(1, wire_string(1, "w"), wire_string(1, "i"), wire_string(2, "row"),
                               wire_string(4, "Gather"));
    wire keeps_none = WIRE_MESSAGE(5, wire_string(1, "keepdims"), wire_int(3, 0), wire_int(20, 2));
    wire sum = WIRE_MESSAGE(1, wire_string(1, "row"), wire_string(2, "y"),
                            wire_string(4, "ReduceSum"), keeps_none);
    wire i =
        WIRE_MESSAGE(11, wire_string(1, "i"), WIRE_MESSAGE(2, WIRE_MESSAGE(1, wire_int(1, 7))));
    return WIRE(wire_int(1, 8), WIRE_MESSAGE(8, wire_int(2, 17)),
                WIRE_MESSAGE(7, gather, sum, w, i, WIRE_MESSAGE(12, wire_string(1, "y"))));
}

static void save_external_data(float value, size_t hole) {
    save("weights", table_of(value), hole);
    wire location = WIRE_MESSAGE(13, wire_string(1, "location"), wire_string(2, "weights"));
    save("model", onnx_model(WIRE(location, wire_int(14, 1))), 0);
}

/* The hole is the model's doc_string. */
static void save_onnx(float value, size_t hole) {
    wire model = onnx_model(wire_nested(9, table_of(value)));
    save("weights", WIRE(model, wire_varint(6 << 3 | 2), wire_varint(hole)), hole);
    unlink("model");
    require(!symlink("weights", "model"));
}

typedef void saver(float value, size_t hole);
static saver *const savers[] = {save_safetensors, save_external_data, save_onnx};

static rn_graph *load_ones(saver *save_as, size_t hole) {
    unlink("model");
    save_as(1, hole);
    rn_graph *graph;
    assert_ok(rn_graph_load("model", &graph));
    return graph;
}

static void assert_new_session_has_ones(const rn_graph *graph) {
    rn_session *session = session_of(graph, "");
    assert_gives(session, "i=i64:60", "y", "1024");
    rn_session_free(session);
}

static void a_small_file_is_forgotten(void **state) {
    (void)state;
    for (size_t i = 0; i < RN_COUNT(savers); i++) {
        rn_graph *graph = load_ones(savers[i], SMALL);
        savers[i](2, SMALL);
        assert_new_session_has_ones(graph);
        require(!truncate("weights", 0));
        assert_new_session_has_ones(graph);
        rn_graph_free(graph);
    }
}

static void weights_in_use_outlast_their_large_file(void **state) {
    (void)state;
    for (size_t i = 0; i < RN_COUNT(savers); i++) {
        rn_graph *graph = load_ones(savers[i], LARGE);
        rn_session *session = session_of(graph, "");
        assert_gives(session, "i=i64:60", "y", "1024");
        savers[i](2, LARGE);
        assert_gives(session, "i=i64:61", "y", "1024");
        require(!truncate("weights", 0));
        assert_gives(session, "i=i64:62", "y", "1024");
        assert_new_session_has_ones(graph);
        rn_session_free(session);
        rn_graph_free(graph);
    }
}

static void weights_not_yet_read_are_the_same_or_an_error(void **state) {
    (void)state;
    for (size_t i = 0; i < RN_COUNT(savers); i++) {
        rn_graph *graph = load_ones(savers[i], LARGE);
        rn_session *session = session_of(graph, "");
        savers[i](2, LARGE);
        assert_fails(run_status(session, "i=i64:60", "y"), RN_IO_ERROR,
                     "written into while in use");
        assert_fails(rn_graph_save(graph, "copy.rnl"), RN_IO_ERROR, "written into while in use");
        require(!truncate("weights", 0));
        assert_fails(run_status(session, "i=i64:60", "y"), RN_IO_ERROR,
                     "written into while in use");
        savers[i](1, LARGE);
        require(!unlink("weights"));
        savers[i](2, LARGE); /* another file, as after a rename */
        assert_gives(session, "i=i64:60", "y", "1024");
        rn_session_free(session);
        assert_ok(rn_graph_save(graph, "copy.rnl"));
        rn_graph_free(graph);
        assert_ok(rn_graph_load("copy.rnl", &graph));
        assert_new_session_has_ones(graph);
        rn_graph_free(graph);
        require(!unlink("copy.rnl") && !unlink("copy.safetensors"));
    }
}

static void a_model_is_large_by_the_total_of_its_files(void **state) {
    (void)state;
    unlink("model");
    save_safetensors(1, LARGE / 2);
    require(!rename("weights", "first"));
    save_safetensors(1, LARGE / 2);
    rn_session *session =
        session_for("a = reduce_max(load('first', 'w'))\nb = reduce_max(load('weights', 'w'))", "");
    require(!truncate("first", 0) && !truncate("weights", 0) && !unlink("first"));
    assert_gives(session, "", "a", "1");
    assert_fails(run_status(session, "", "b"), RN_IO_ERROR, "written into while in use");
    rn_session_free(session);
}

static void one_tensor_is_copied_out_of_a_large_file(void **state) {
    (void)state;
    unlink("model");
    save_safetensors(3, LARGE);
    rn_tensor *w;
    assert_ok(rn_tensor_load("weights", "w", &w));
    assert_memory_equal(rn_tensor_data(w), table, sizeof table);
    rn_tensor_free(w);
    require(!truncate("weights", LARGE));
    assert_fails(rn_tensor_load("weights", "w", &w), RN_BAD_FILE, "weights: the file is cut short");
}

static void no_output_replaces_a_file_of_the_model(void **state) {
    (void)state;
    require(!symlink("weights", "other.ir"));
    for (size_t i = 0; i < RN_COUNT(savers); i++) {
        rn_graph *graph = load_ones(savers[i], 0), *copy;
        assert_ok(rn_graph_cut(graph, NULL, 0, NULL, 0, &copy));
        rn_graph_free(graph);
        assert_true(rn_graph_reads_file(copy, "./model") && rn_graph_reads_file(copy, "other.ir"));
        assert_false(rn_graph_reads_file(copy, "absent") || rn_graph_reads_file(copy, "."));
        assert_fails(rn_graph_save(copy, "weights"), RN_INVALID_ARGUMENT, "would overwrite");
        rn_session *session = session_of(copy, "");
        assert_fails(rn_session_save(session, "weights", NULL), RN_INVALID_ARGUMENT, "overwrite");
        rn_session_free(session);
        rn_options *options;
        assert_ok(rn_options_create(&options));
        assert_ok(rn_options_set(options, "dump", "."));
        assert_fails(rn_session_create(copy, options, &session), RN_INVALID_ARGUMENT, "other.ir");
        rn_options_free(options);
        rn_graph_free(copy);
    }
    require(!unlink("other.ir"));
}

static rn_status load_source(const char *name, const char *path) {
    char source[1024];
    snprintf(source, sizeof source, "y = load('%s', 'w')", path);
    save_text(name, source);
    rn_graph *graph;
    rn_status status = rn_graph_load(name, &graph);
    rn_graph_free(graph);
    require(!unlink(name));
    return status;
}

static void source_in_disguise_stays_in_its_folder(void **state) {
    (void)state;
    unlink("model");
    save_safetensors(1, 0);
    require(!mkdir("w", 0777) && !link("weights", "w/own") && !symlink("own", "w/near"));
    require(!symlink("../weights", "w/far") && !symlink("..", "w/up"));
    char *absolute = realpath("weights", NULL);
    const char *outside[] = {"../weights", "far", "up/weights", absolute};
    for (size_t i = 0; i < RN_COUNT(outside); i++) {
        assert_fails(load_source("w/model.onnx", outside[i]), RN_NOT_FOUND, "the model's folder");
        assert_fails(load_source("w/m.rnl.pb", outside[i]), RN_NOT_FOUND, "the model's folder");
        assert_ok(load_source("w/model.rnl", outside[i]));
    }
    free(absolute);
    assert_ok(load_source("w/model.onnx", "own"));
    assert_ok(load_source("w/model.onnx", "up/w/near"));
    require(!unlink("w/own") && !unlink("w/near") && !unlink("w/far") && !unlink("w/up"));
    require(!rmdir("w"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_small_file_is_forgotten),
        cmocka_unit_test(weights_in_use_outlast_their_large_file),
        cmocka_unit_test(weights_not_yet_read_are_the_same_or_an_error),
        cmocka_unit_test(a_model_is_large_by_the_total_of_its_files),
        cmocka_unit_test(one_tensor_is_copied_out_of_a_large_file),
        cmocka_unit_test(no_output_replaces_a_file_of_the_model),
        cmocka_unit_test(source_in_disguise_stays_in_its_folder)};
    char folder[] = "model_files_test.XXXXXX";
    if (!mkdtemp(folder) || chdir(folder))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures || unlink("model") || unlink("weights") || chdir("..") || rmdir(folder);
}
