/* Graphs from files: encodings, paths and weights. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ops/op.h"
#include "tests/graph/describe.h"

static char scratch[] = "graph-files-XXXXXX";

static int enter_scratch(void **state) {
    return !mkdtemp(scratch) || chdir(scratch) || mkdir("sub", 0700);
}

static int leave_scratch(void **state) {
    remove("sub/model.rnl");
    remove("sub/w.safetensors");
    remove("sub/w.pb");
    return rmdir("sub") || chdir("..") || rmdir(scratch);
}

static void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    require(file);
    size_t written = fwrite(bytes, 1, size, file);
    require(!fclose(file) && written == size);
}

static rn_status load_bytes(const void *bytes, size_t size, rn_graph **graph) {
    write_file("sub/model.rnl", bytes, size);
    return rn_graph_load("sub/model.rnl", graph);
}

static rn_status load_text(const char *text, rn_graph **graph) {
    return load_bytes(text, strlen(text), graph);
}

static void expect_nodes(const void *bytes, size_t size, const char *names) {
    rn_graph *graph = NULL;
    assert_ok(load_bytes(bytes, size, &graph));
    assert_string_equal(names_in(graph, RN_NODES).text, names);
    rn_graph_free(graph);
}

static void narrow_encodings(void **state) {
    static const char *const texts[] = {"\357\273\277a = 1\nb = 2", "a = 1\r\nb = 2\r\n",
                                        "a = 1 # old Mac\rb = 2\r", "a = 1 # caf\351\nb = 2",
                                        "# \344\270\255\346\226\207\na = 1\nb = 2\r\n\032"};
    for (size_t i = 0; i < RN_COUNT(texts); i++)
        expect_nodes(texts[i], strlen(texts[i]), "a b");
    expect_nodes("", 0, "");
}

static void wide_encodings(void **state) {
    /* A mark, then a Greek theta and a letter from beyond the first plane as names. */
    static const uint32_t utf16[] = {0xfeff, '#', '\r',   '\n',   0x3b8, '=',
                                     '1',    ';', 0xd835, 0xdc65, '=',   '2'};
    static const uint32_t utf32[] = {0xfeff, '#', '\r',    '\n', 0x3b8, '=',
                                     '1',    ';', 0x1d465, ' ',  '=',   '2'};
    for (size_t unit = 2; unit <= 4; unit += 2) {
        for (int big_endian = 0; big_endian < 2; big_endian++) {
            uint8_t bytes[sizeof utf32];
            size_t size = RN_COUNT(utf16) * unit;
            for (size_t i = 0; i < size; i++) {
                size_t shift = 8 * (big_endian ? unit - 1 - i % unit : i % unit);
                bytes[i] = (uint8_t)((unit == 2 ? utf16 : utf32)[i / unit] >> shift);
            }
            const char *names = "\316\270 \360\235\221\245";
            expect_nodes(bytes, size, names);
            rn_graph *graph = NULL;
            assert_fails(load_bytes(bytes, size - 1, &graph), RN_BAD_FILE, "middle of a character");
        }
    }
}

static void files_that_are_not_graphs(void **state) {
    rn_graph *graph = NULL;
    assert_fails(rn_graph_load("missing.rnl", &graph), RN_NOT_FOUND, "missing.rnl");
    assert_fails(load_text("\177ELF\002\001\001", &graph), RN_BAD_FILE,
                 "sub/model.rnl is a binary file");
    char cut[5000] = "a = 1";
    memset(cut + 5, ' ', 4500); /* and then zeros, as a crash leaves a file */
    assert_fails(load_bytes(cut, sizeof cut, &graph), RN_INVALID_ARGUMENT, "U+0000");
    assert_null(graph);
}

static void weights_are_found_beside_the_file(void **state) {
    rn_tensor *tensors[2] = {NULL};
    assert_ok(rn_tensor_parse("[1.5, 2.5]", RN_F32, &tensors[0]));
    assert_ok(rn_tensor_parse("[[7]]", RN_I64, &tensors[1]));
    assert_ok(rn_tensor_save_safetensors("sub/w.safetensors",
                                         (const char *[]){"dense/kernel", "count"},
                                         (const rn_tensor *const *)tensors, 2));
    rn_tensor_free(tensors[0]);
    rn_tensor_free(tensors[1]);

    rn_graph *graph = NULL;
    assert_ok(load_text("def weight(name) { return load('w.safetensors', name) }\n"
                        "w = weight('dense/kernel'); c = weight('count')",
                        &graph));
    assert_memory_equal(value_named(graph, "w")->data, ((float[]){1.5F, 2.5F}), 2 * sizeof(float));
    assert_string_equal(type_of(value_named(graph, "c")).text, "i64[1, 1]");
    assert_non_null(rn_graph_op(graph, "again", "load", NULL, 0, "'sub/w.safetensors', 'count'"));
    rn_graph_free(graph);

    const uint8_t two_bytes[] = {0x08, 2, 0x10, 2, 0x4a, 2, 5, 6}; /* as a TensorProto */
    write_file("sub/w.pb", two_bytes, sizeof two_bytes);
    assert_ok(load_text("w = load('w.pb')", &graph));
    assert_string_equal(type_of(value_named(graph, "w")).text, "u8[2]");
    assert_memory_equal(value_named(graph, "w")->data, "\5\6", 2);
    rn_graph_free(graph);

    rn_graph_free(parsed("c = load('sub/w.safetensors', 'count')"));
    assert_fails(load_text("\nw = load('w.safetensors', 'cuont')", &graph), RN_NOT_FOUND,
                 "'count'");
    assert_contains(rn_error_message(), "sub/model.rnl:2:5: ");
    assert_fails(load_text("w = load('gone.npy')", &graph), RN_NOT_FOUND, "sub/gone.npy");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(narrow_encodings),
                                       cmocka_unit_test(wide_encodings),
                                       cmocka_unit_test(files_that_are_not_graphs),
                                       cmocka_unit_test(weights_are_found_beside_the_file)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
