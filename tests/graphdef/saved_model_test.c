/* Choosing within a SavedModel, damage to its parts, the text format, and loading from memory. */
#include <stdio.h>
#include <string.h>

#include "base/crc32.h"
#include "base/platform/library.h"
#include "base/text.h"
#include "tests/graphdef/sketch.h"
#include "tests/support/model_case.h"

#define CASES RUNNEL_SOURCE_DIR "/tests/graphdef/saved/"
#define SEEDS RUNNEL_SOURCE_DIR "/tests/fuzz/inputs/"
#define COPY "saved_model_copy"
#define INDEX "variables/variables.index"
#define SHARD "variables/variables.data-00000-of-00001"
#define TEXT "saved_model.pbtxt"

/* Gives memory that lasts until the program ends. */
static wire contents_of(const char *path) {
    rn_blob *blob = NULL;
    assert_ok(rn_blob_read(path, &blob));
    wire contents = wire_raw(blob->bytes, blob->size);
    rn_blob_release(blob);
    return contents;
}

static wire sound_part(const char *part) {
    return contents_of(rn_label_printf(CASES "classic_references/model/%s", part).text);
}

static void put_part(const char *part, wire contents) {
    FILE *file = fopen(rn_label_printf(COPY "/%s", part).text, "wb");
    require(file && fwrite(contents.bytes, 1, contents.size, file) == contents.size);
    require(!fclose(file));
}

static void copy_sound_model(void) {
    static const char *const parts[] = {TEXT, INDEX, SHARD, "assets/ids.txt"};
    assert_ok(rn_folder_create(COPY "/variables"));
    assert_ok(rn_folder_create(COPY "/assets"));
    rn_file_remove(COPY "/saved_model.pb");
    for (size_t i = 0; i < RN_COUNT(parts); i++)
        put_part(parts[i], sound_part(parts[i]));
}

static rn_status load_copy(const char *tags, const char *signature, rn_graph **out) {
    const rn_setting settings[] = {{"tags", tags}, {"signature", signature}};
    return rn_graph_load_with(COPY, settings, RN_COUNT(settings), out);
}

static void copy_model_with_choices(void) {
    copy_sound_model();
    put_part(TEXT, contents_of(SEEDS "pbtxt/" TEXT));
}

/* Frees the graph. */
static rn_session *session_for_graph(rn_graph *graph) {
    rn_session *session = session_of(graph, "disable=cuda");
    rn_graph_free(graph);
    return session;
}

/* ---- Choosing ---- */

static void a_choice_that_fails_lists_the_choices(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    copy_model_with_choices();
    assert_fails(load_copy(NULL, NULL, &graph), RN_NOT_FOUND, "among: serve,gpu train");
    assert_fails(load_copy("gpu", NULL, &graph), RN_NOT_FOUND, "just the tags 'gpu'");
    assert_fails(load_copy("gpu,serve", NULL, &graph), RN_NOT_FOUND, "counting, inner, swapped");
    assert_fails(load_copy("train", "inner", &graph), RN_NOT_FOUND, "no signature 'inner'");
    assert_fails(rn_graph_load_with(COPY, &(rn_setting){"tag", "x"}, 1, &graph),
                 RN_INVALID_ARGUMENT, "no setting 'tag'");
    assert_fails(rn_graph_load_with(SEEDS "onnx/cnn.onnx", &(rn_setting){"tags", "x"}, 1, &graph),
                 RN_INVALID_ARGUMENT, "not a SavedModel");
    assert_ok(load_copy("train", NULL, &graph));
    assert_string_equal(rn_value_name(rn_graph_at(graph, RN_OUTPUTS, 0)), "one");
    rn_graph_free(graph);
}

static void keys_come_before_the_names_of_nodes(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    copy_model_with_choices();
    assert_ok(load_copy("serve,gpu", "swapped", &graph));
    assert_string_equal(rn_graph_metadata(graph, "signature:swapped"),
                        "input a: f32[...]\ninput b: f32[?]\noutput a: f32[...]");
    assert_string_equal(rn_graph_metadata(graph, "tensorflow_version"), "1.15.0");
    assert_null(rn_graph_metadata(graph, "meta_graph_def"));
    rn_session *s = session_for_graph(graph);
    assert_gives(s, "a=1.0; b=10.0", "a", "9");
    assert_gives(s, "a:0=1.0; b:0=10.0", "difference:0", "-9");
    rn_session_free(s);
}

static void what_a_signature_does_not_need_is_no_obstacle(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    copy_model_with_choices();
    rn_file_remove(COPY "/" INDEX);
    assert_ok(load_copy("serve,gpu", "inner", &graph));
    assert_int_equal(rn_graph_count(graph, RN_INPUTS), 1);
    rn_session *s = session_for_graph(graph);
    assert_gives(s, "x=2.0", "y", "-2");
    assert_fails(run_status(s, "x=2.0", "sparse"), RN_UNSUPPORTED, "sparse or ragged");
    rn_session_free(s);
}

static void each_session_starts_from_the_saved_variables(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    copy_model_with_choices();
    const rn_setting whole[] = {{"tags", "serve,gpu"}, {"nodes", "all"}};
    assert_ok(rn_graph_load_with(COPY, whole, 2, &graph));
    for (int i = 0; i < 2; i++) {
        rn_session *s = session_of(graph, "disable=cuda");
        assert_gives(s, "a=2.0", "add", "7");
        assert_gives(s, "a=2.0", "add", "9");
        assert_gives(s, "", "count", "9");
        assert_fails(run_status(s, "", "restore"), RN_UNSUPPORTED, "the saver");
        rn_session_free(s);
    }
    const rn_imported_info *text = rn_graph_imported(graph, 3),
                           *parsed = rn_graph_imported(graph, 4);
    assert_string_equal(text->name, "text");
    assert_int_equal(text->data_types[0], 7);
    assert_int_equal(parsed->output_count, 2);
    assert_null(rn_graph_imported(graph, 12));
    assert_non_null(rn_graph_metadata(graph, "meta_graph_def"));
    assert_true(rn_graph_reads_file(graph, COPY "/assets/ids.txt"));
    rn_graph_free(graph);
}

static void check_trainable(const char *path, size_t assigned, size_t trainable, const char *name) {
    rn_graph *graph = NULL, *copy = NULL;
    const rn_value *value = NULL;
    assert_ok(rn_graph_load(path, &graph));
    assert_int_equal(rn_graph_count(graph, RN_VARIABLES), assigned);
    assert_ok(rn_graph_unfreeze(graph, NULL, 0, &copy));
    assert_int_equal(rn_graph_count(copy, RN_VARIABLES), assigned + trainable);
    assert_ok(rn_graph_find(graph, name, &value));
    assert_string_equal(rn_value_op(value), "constant");
    assert_ok(rn_graph_find(copy, name, &value));
    assert_string_equal(rn_value_op(value), "variable");
    rn_graph_free(graph);
    rn_graph_free(copy);
}

/* None of these is the weight of a layer, so only the file can say that it is trainable. */
static void trainable_variables_are_constants_until_unfrozen(void **state) {
    (void)state;
    check_trainable(CASES "classic_references/model", 2, 3, "w/part_1");
    check_trainable(CASES "sharded/model/saved_model.pb", 0, 2, "Variable_1");
}

/* ---- Damage ---- */

static void check_damage(const char *part, wire contents, const char *cause) {
    rn_graph *graph = NULL;
    copy_sound_model();
    put_part(part, contents);
    assert_fails(rn_graph_load(COPY, &graph), RN_BAD_FILE, cause);
    assert_contains(rn_error_message(), rn_path_file_name(part));
}

static wire flipped(wire file, size_t at) {
    uint8_t byte = file.bytes[at] ^ 1;
    return WIRE((wire){file.bytes, at}, wire_raw(&byte, 1),
                (wire){file.bytes + at + 1, file.size - at - 1});
}

static wire text_of(const char *text) {
    return wire_raw(text, strlen(text));
}

static void a_damaged_part_is_named(void **state) {
    (void)state;
    wire index = sound_part(INDEX), shard = sound_part(SHARD);
    wire binary = contents_of(SEEDS "savedmodel/classic.pb");
    check_damage(SHARD, flipped(shard, shard.size - 1), "'w' fails its checksum");
    check_damage(SHARD, (wire){shard.bytes, shard.size - 1}, "cut short");
    check_damage(INDEX, flipped(index, 20), "fails its checksum");
    check_damage(INDEX, (wire){index.bytes, index.size - 1}, "cut short");
    check_damage(TEXT, (wire){sound_part(TEXT).bytes, 1000}, "the file ends");
    check_damage("saved_model.pb", (wire){binary.bytes, 1000}, "cut short");
    check_damage("saved_model.pb", text_of(""), "damaged");
    check_damage("assets/ids.txt", text_of("1\ntwo\n"), "line 2");
    check_damage("assets/ids.txt", text_of("1\n2\n1\n"), "line 3 gives an earlier key");
}

static void a_missing_part_is_named(void **state) {
    (void)state;
    static const char *const parts[] = {INDEX, SHARD, "assets/ids.txt"};
    for (size_t i = 0; i < RN_COUNT(parts); i++) {
        rn_graph *graph = NULL;
        copy_sound_model();
        rn_file_remove(rn_label_printf(COPY "/%s", parts[i]).text);
        assert_fails(rn_graph_load(COPY, &graph), RN_NOT_FOUND, rn_path_file_name(parts[i]));
    }
}

static void an_index_may_be_compressed(void **state) {
    (void)state;
    model_case c;
    model_case_read(CASES "classic_references", &c);
    copy_sound_model();
    put_part(INDEX, contents_of(SEEDS "bundle/compressed.index"));
    c.path = COPY;
    assert_ok(model_case_check(&c, "disable=cuda"));
    model_case_release(&c);
}

static void the_checksum_is_castagnoli_s(void **state) {
    (void)state;
    assert_int_equal(rn_crc32c((rn_bytes){"123456789", 9}), 0xe3069283);
}

/* ---- Text, and memory ---- */

static rn_status decode(wire file, rn_graph **out) {
    return rn_graph_decode(file.bytes, file.size, out);
}

static void every_form_of_the_text_format_is_read(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    assert_ok(decode(contents_of(SEEDS "pbtxt/graph.pbtxt"), &graph));
    assert_string_equal(rn_graph_metadata(graph, "graph_def_version"), "27");
    rn_session *s = session_for_graph(graph);
    assert_gives(s, "x=[0.5, 21]", "y", "[-496, -496]");
    assert_gives(s, "", "product", "[248]");
    assert_gives(s, "", "ends", "[-inf, inf]");
    rn_session_free(s);
}

static void wrong_text_gives_the_line(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"node {\n inptu: 'x' }", "line 2: there is no field 'inptu'"},
        {"# a comment\rnode { inptu: 'x' }", "there is no field 'inptu'"},
        {"node { name: x }", "expected a string"},
        {"node { name: 'x\n' }", "a closing quote"},
        {"node { name: '\\q' }", "an escape"},
        {"node { attr { value { type: DT_FLOT } } }", "'DT_FLOT' is not a value for 'type'"},
        {"node { attr { value { i: 1.5 } } }", "'1.5' is not a value for 'i'"},
        {"node { name: 'x' op: 'NoOp' }\n\n}", "line 3: expected a field"},
    };
    rn_graph *graph = NULL;
    for (size_t i = 0; i < RN_COUNT(cases); i++)
        assert_fails(decode(text_of(cases[i][0]), &graph), RN_BAD_FILE, cases[i][1]);
    wire deep = text_of("debug_info {");
    for (int i = 0; i < 10; i++)
        deep = WIRE(deep, deep);
    assert_fails(decode(deep, &graph), RN_LIMIT_EXCEEDED, "nest past");
}

static void a_graph_from_memory_reads_no_file(void **state) {
    (void)state;
    rn_graph *graph = NULL;
    assert_fails(decode(sound_part(TEXT), &graph), RN_UNSUPPORTED, "from memory");
    assert_fails(decode(text_of("w = load('" SEEDS "npy/plain.npy')"), &graph), RN_UNSUPPORTED,
                 "from memory");
    assert_ok(decode(text_of("y = 1 + 2"), &graph));
    assert_null(rn_graph_metadata_at(graph, 0));
    rn_session *s = session_for_graph(graph);
    assert_gives(s, "", "y", "3");
    rn_session_free(s);
}

static void onnx_metadata_is_kept_by_copies(void **state) {
    (void)state;
    rn_graph *graph = NULL, *copy = NULL;
    wire model = WIRE(contents_of(SEEDS "onnx/cnn.onnx"), wire_string(2, "maker"), wire_int(5, 7),
                      WIRE_MESSAGE(14, wire_string(1, "labels"), wire_string(2, "old")),
                      WIRE_MESSAGE(14, wire_string(1, "labels"), wire_string(2, "cat,dog")));
    assert_ok(decode(model, &graph));
    assert_ok(rn_graph_cut(graph, NULL, 0, NULL, 0, &copy));
    rn_graph_free(graph);
    assert_string_equal(rn_graph_metadata(copy, "labels"), "cat,dog");
    assert_string_equal(rn_graph_metadata(copy, "model_version"), "7");
    assert_string_equal(rn_graph_metadata_at(copy, 0)->value, "maker");
    assert_null(rn_graph_metadata(copy, "absent"));
    rn_graph_free(copy);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_choice_that_fails_lists_the_choices),
        cmocka_unit_test(keys_come_before_the_names_of_nodes),
        cmocka_unit_test(what_a_signature_does_not_need_is_no_obstacle),
        cmocka_unit_test(each_session_starts_from_the_saved_variables),
        cmocka_unit_test(trainable_variables_are_constants_until_unfrozen),
        cmocka_unit_test(a_damaged_part_is_named),
        cmocka_unit_test(a_missing_part_is_named),
        cmocka_unit_test(an_index_may_be_compressed),
        cmocka_unit_test(the_checksum_is_castagnoli_s),
        cmocka_unit_test(every_form_of_the_text_format_is_read),
        cmocka_unit_test(wrong_text_gives_the_line),
        cmocka_unit_test(a_graph_from_memory_reads_no_file),
        cmocka_unit_test(onnx_metadata_is_kept_by_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
