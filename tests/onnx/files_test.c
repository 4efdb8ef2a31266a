/* Tensors in every encoding, external data, and files that are damaged or absurd. */
#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/text.h"
#include "tests/onnx/writer.h"

#ifndef _WIN32
#include <unistd.h>
#endif

static void a_tensor_is_read_in_every_encoding(void **state) {
    (void)state;
    const struct {
        int dtype;
        wire elements;
        const char *literal;
    } cases[] = {{FLOAT, WIRE(wire_float(4, 1.5F), wire_float(4, -2)), "[1.5, -2]"},
                 {FLOAT, wire_bytes(4, (const float[]){1.5F, -2}, 8), "[1.5, -2]"},
                 {FLOAT, wire_bytes(9, (const float[]){1.5F, -2}, 8), "[1.5, -2]"},
                 {11, wire_bytes(10, (const double[]){0.1, -2}, 16), "[0.1, -2]"},
                 {FLOAT16, WIRE(wire_int(5, 0x3e00), wire_int(5, 0xc000)), "[1.5, -2]"},
                 {16, WIRE(wire_int(5, 0x3fc0), wire_int(5, 0xc000)), "[1.5, -2]"},
                 {3, WIRE_MESSAGE(5, wire_varint((uint64_t)-128), wire_varint(7)), "[-128, 7]"},
                 {INT64, WIRE(wire_int(7, INT64_MIN), wire_int(7, 1)), "[-9223372036854775808, 1]"},
                 {12, WIRE(wire_int(11, 4294967295), wire_int(11, 1)), "[4294967295, 1]"},
                 {BOOL, wire_bytes(9, "\0\377", 2), "[false, true]"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        wire proto = WIRE(wire_int(1, 2), wire_int(2, cases[i].dtype), cases[i].elements,
                          wire_string(8, "w"));
        rn_tensor *read = NULL;
        assert_ok(rn_tensor_load(wire_file(proto), NULL, &read));
        assert_tensor(read, cases[i].literal);
        rn_tensor_free(read);
        rn_session *session = session_from(model(17, wire_nested(5, proto)));
        assert_gives(session, "", "w", cases[i].literal);
        rn_session_free(session);
    }
}

static void a_tensor_must_have_the_elements_that_it_claims(void **state) {
    (void)state;
    wire vast = WIRE(wire_int(1, INT64_C(1) << 40), wire_int(2, FLOAT), wire_string(8, "w"));
    rn_tensor *read = NULL;
    assert_fails(rn_tensor_load(wire_file(WIRE(vast, wire_float(4, 1))), NULL, &read), RN_BAD_FILE,
                 "gives it 1 elements");
    assert_fails(load_status(model(17, WIRE_MESSAGE(5, vast, wire_bytes(9, "abcd", 4)))),
                 RN_BAD_FILE, "the initialiser 'w'");
    assert_fails(load_status(model(17, WIRE_MESSAGE(5, wire_int(1, -1), wire_int(2, FLOAT)))),
                 RN_BAD_FILE, "-1");
}

/* ---- External data, in the working folder ---- */

static void write_file(const char *path, wire contents) {
    assert_ok(rn_file_replace(path, &(rn_bytes){contents.bytes, contents.size}, 1));
}

static wire entry(const char *key, const char *value) {
    return WIRE_MESSAGE(13, wire_string(1, key), wire_string(2, value));
}

static void write_external_model(const char *location, const char *offset) {
    assert_ok(rn_folder_create("external/model/deeper"));
    assert_ok(rn_folder_create("external/model2"));
    wire numbers = wire_raw((const float[]){1, 2, 3}, 12);
    write_file("external/model/deeper/w.bin", numbers);
    write_file("external/model2/w.bin", numbers);
    write_file("external/model/m.onnx",
               model(17, WIRE_MESSAGE(5, wire_int(1, 2), wire_int(2, FLOAT), wire_string(8, "w"),
                                      entry("location", location), entry("offset", offset),
                                      wire_int(14, 1))));
}

static rn_status load_external(const char *path) {
    rn_graph *graph = NULL;
    RN_TRY(rn_graph_load(path, &graph));
    rn_session *session = session_of(graph, "disable=cuda");
    rn_graph_free(graph);
    assert_gives(session, "", "w", "[2, 3]");
    rn_session_free(session);
    return RN_OK;
}

static void external_data_must_lie_in_the_folder(void **state) {
    (void)state;
    static const struct {
        const char *location, *offset, *error;
    } cases[] = {{"deeper/w.bin", "4", NULL},
                 {"deeper/../deeper/w.bin", "4", NULL},
                 {"../model2/w.bin", "4", "inside the model's folder"},
                 {RUNNEL_SOURCE_DIR "/CMakeLists.txt", "4", "inside the model's folder"},
                 {"missing.bin", "4", "missing.bin"},
                 {"deeper", "4", "there is no file"},
                 {"deeper/w.bin", "8", "which has only 12"},
                 {"deeper/w.bin", "18446744073709551615", "which has only 12"},
                 {"deeper/w.bin", "-4", "the offset '-4'"}};
    for (size_t i = 0; i < RN_COUNT(cases); i++) {
        write_external_model(cases[i].location, cases[i].offset);
        if (!cases[i].error)
            assert_ok(load_external("external/model/m.onnx"));
        else
            assert_fails(load_external("external/model/m.onnx"), RN_BAD_FILE, cases[i].error);
    }
}

static void links_are_followed_before_they_are_judged(void **state) {
    (void)state;
#ifdef _WIN32
    skip_because("making links on Windows needs a privilege");
#else
    write_external_model("link.bin", "4");
    static const char *const links[][2] = {{"../model2/w.bin", "external/model/link.bin"},
                                           {"../model/m.onnx", "external/model2/m.onnx"},
                                           {"../model/deeper/w.bin", "external/model2/link.bin"}};
    for (size_t i = 0; i < RN_COUNT(links); i++) {
        remove(links[i][1]);
        require(symlink(links[i][0], links[i][1]) == 0);
    }
    assert_fails(load_external("external/model/m.onnx"), RN_BAD_FILE, "inside the model's folder");
    /* As in a download cache, where both files are links into one store. */
    assert_ok(load_external("external/model2/m.onnx"));
#endif
}

static void one_range_of_a_file_is_not_copied_without_end(void **state) {
    (void)state;
    enum { COUNT = 1 << 17 };
    static const int64_t zeros[COUNT + 1];
    assert_ok(rn_folder_create("external"));
    assert_ok(rn_file_replace("external/zeros.bin", &(rn_bytes){zeros, sizeof zeros}, 1));
    /* Each spelling of the path would otherwise count as another file. */
    static const char *const offsets[] = {"8", "1"};
    for (int is_misaligned = 0; is_misaligned < 2; is_misaligned++) {
        wire graph = NOTHING;
        char location[256] = "";
        for (int i = 0; i < 100; i++) {
            snprintf(location + 2 * i, sizeof location - 2 * (size_t)i, "./zeros.bin");
            graph =
                WIRE(graph, WIRE_MESSAGE(5, wire_int(1, COUNT), wire_int(2, INT64),
                                         wire_string(8, location), entry("location", location),
                                         entry("offset", offsets[is_misaligned]), wire_int(14, 1)));
        }
        write_file("external/overlaps.onnx", model(17, graph));
        rn_graph *loaded = NULL;
        rn_status status = rn_graph_load("external/overlaps.onnx", &loaded);
        if (is_misaligned)
            assert_fails(status, RN_LIMIT_EXCEEDED, "64 MiB and 16 times its size");
        else
            assert_ok(status);
        rn_graph_free(loaded);
    }
}

/* ---- Damage ---- */

static void a_broken_graph_is_refused_at_load(void **state) {
    (void)state;
    wire x = input("x", FLOAT, "");
    assert_fails(load_status(model(
                     17, WIRE(node("Neg", "b", "a", NOTHING), node("Neg", "a", "b", NOTHING)))),
                 RN_BAD_FILE, "a cycle, through the node that gives 'a'");
    assert_fails(load_status(model(17, node("Neg", "z", "a", NOTHING))), RN_BAD_FILE,
                 "the node 'a' (Neg): nothing defines 'z'");
    assert_fails(load_status(model(
                     17, WIRE(x, node("Neg", "x", "a", NOTHING), node("Abs", "x", "a", NOTHING)))),
                 RN_BAD_FILE, "'a' is defined twice");
    assert_fails(load_status(model(17, WIRE(x, outputs("y")))), RN_BAD_FILE, "nothing defines 'y'");
}

static void a_file_that_is_cut_short_names_an_offset(void **state) {
    (void)state;
    wire whole =
        model(17, WIRE(input("x", FLOAT, "n"), node("Neg", "x", "y", NOTHING), outputs("y")));
    for (size_t size = 1; size < whole.size; size++)
        assert_fails(load_status((wire){whole.bytes, size}), RN_BAD_FILE, "offset");
    assert_ok(load_status(whole));
}

static void nesting_and_calls_are_bounded(void **state) {
    (void)state;
    wire graph = outputs("c");
    for (int depth = 0; depth < 200; depth++)
        graph = WIRE(node("If", "c", "r", graph_attribute("then_branch", graph)), outputs("r"));
    assert_fails(load_status(model(17, WIRE(input("c", BOOL, ""), graph))), RN_LIMIT_EXCEEDED,
                 "the limit of 60");

    wire call = model(17, WIRE(input("x", FLOAT, ""), node("local::F0", "x", "y", NOTHING)));
    assert_fails(load_status(WIRE(
                     call, function("F0", "v", "r", node("local::F1", "v", "r", NOTHING), NOTHING),
                     function("F1", "v", "r", node("local::F0", "v", "r", NOTHING), NOTHING))),
                 RN_BAD_FILE, "calls itself");

    /* Each function calls the next twice, and none of them makes a node. */
    for (int i = 0; i < 50; i++) {
        wire next = node(rn_label_printf("local::F%d", i + 1).text, "", "", NOTHING);
        call = WIRE(call,
                    function(rn_label_printf("F%d", i).text, "v", "v", WIRE(next, next), NOTHING));
    }
    assert_fails(load_status(call), RN_LIMIT_EXCEEDED, "the limit of 32 MiB");
    assert_fails(
        load_status(
            WIRE(call, function("F50", "", "",
                                WIRE(node("Constant", "", "x", float_attribute("value_float", 1)),
                                     node("Sum", "x x x x x x x x x", "r", NOTHING)),
                                NOTHING))),
        RN_LIMIT_EXCEEDED, "the limit of 100000 nodes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tensor_is_read_in_every_encoding),
        cmocka_unit_test(a_tensor_must_have_the_elements_that_it_claims),
        cmocka_unit_test(external_data_must_lie_in_the_folder),
        cmocka_unit_test(links_are_followed_before_they_are_judged),
        cmocka_unit_test(one_range_of_a_file_is_not_copied_without_end),
        cmocka_unit_test(a_broken_graph_is_refused_at_load),
        cmocka_unit_test(a_file_that_is_cut_short_names_an_offset),
        cmocka_unit_test(nesting_and_calls_are_bounded)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
