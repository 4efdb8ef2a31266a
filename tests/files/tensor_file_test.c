/* .npy and safetensors files: those of the real libraries, our own, and damaged ones. */
#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "tensor/files/tensor_file.h"
#include "tests/support/session.h"
#include "tests/support/wire.h"

#define RECORDED RUNNEL_SOURCE_DIR "/tests/files/recorded/"
#define SCRATCH "tensor_file_test.scratch"
#define ODD_NAME "a\"\\\1\xc3\xa9"

typedef struct file_bytes {
    uint8_t bytes[4096];
    size_t size;
} file_bytes;

static file_bytes read_file(const char *path) {
    rn_blob *blob;
    assert_ok(rn_blob_read(path, &blob));
    file_bytes file = {.size = blob->size};
    require(file.size <= sizeof file.bytes);
    memcpy(file.bytes, blob->bytes, file.size);
    rn_blob_release(blob);
    return file;
}

/* The bytes of the data count 1, 2, 3 and so on. */
static file_bytes make_file(const char *start, size_t start_size, size_t length_size,
                            const char *header, size_t data_size) {
    uint64_t length = strlen(header);
    file_bytes file = {.size = start_size + length_size + length};
    memcpy(file.bytes, start, start_size);
    memcpy(file.bytes + start_size, &length, length_size);
    memcpy(file.bytes + start_size + length_size, header, length);
    for (size_t i = 0; i < data_size; i++)
        file.bytes[file.size++] = (uint8_t)(i + 1);
    return file;
}

static file_bytes make_npy(const char *header, size_t data_size) {
    return make_file("\x93NUMPY\1\0", 8, 2, header, data_size);
}

static file_bytes make_safetensors(const char *header, size_t data_size) {
    return make_file("", 0, 8, header, data_size);
}

/* Checks for arange(24).reshape(2, 3, 4), and frees the tensor. */
static void check_counting(rn_tensor *tensor, rn_dtype dtype) {
    assert_int_equal(rn_tensor_dtype(tensor), dtype);
    assert_string_equal(rn_shape_label(&tensor->shape).text, "[2, 3, 4]");
    rn_tensor *integers;
    assert_ok(rn_tensor_convert(tensor, RN_I32, &integers));
    for (int i = 0; i < 24; i++)
        assert_int_equal(((int32_t *)integers->data)[i], i);
    rn_tensor_free(integers);
    rn_tensor_free(tensor);
}

/* By both ways in: the public one, and the one that shares the file's bytes. */
static void check_recorded(const char *path, const char *name, rn_dtype dtype) {
    rn_tensor *tensor;
    assert_ok(rn_tensor_load(path, name, &tensor));
    check_counting(tensor, dtype);
    rn_tensor_file *file;
    assert_ok(rn_tensor_file_open(path, &file));
    assert_ok(rn_tensor_file_get(file, name, &tensor));
    rn_tensor_file_close(file);
    check_counting(tensor, dtype);
}

static void reads_what_python_wrote(void **state) {
    check_recorded(RECORDED "plain.npy", "ignored", RN_F32);
    check_recorded(RECORDED "fortran_v2.npy", NULL, RN_I16);
    check_recorded(RECORDED "big_endian_v3.npy", NULL, RN_F64);
    check_recorded(RECORDED "fortran_big_endian.npy", NULL, RN_U32);
    check_recorded(RECORDED "one.safetensors", NULL, RN_U8);
    check_recorded(RECORDED "one.safetensors", ODD_NAME, RN_U8);
    for (rn_dtype dtype = RN_F16; dtype < RN_BOOL; dtype++)
        if (dtype != RN_BF16)
            check_recorded(RECORDED "dtypes.safetensors", rn_dtype_name(dtype), dtype);
}

static void check_same_bytes(const char *path) {
    file_bytes ours = read_file(SCRATCH), theirs = read_file(path);
    assert_int_equal(ours.size, theirs.size);
    assert_memory_equal(ours.bytes, theirs.bytes, ours.size);
}

static void writes_what_python_wrote(void **state) {
    rn_tensor *tensor;
    assert_ok(rn_tensor_load(RECORDED "plain.npy", NULL, &tensor));
    assert_ok(rn_tensor_save_npy(SCRATCH, tensor));
    check_same_bytes(RECORDED "plain.npy");
    rn_tensor_free(tensor);
    assert_ok(rn_tensor_load(RECORDED "one.safetensors", NULL, &tensor));
    assert_ok(rn_tensor_save_safetensors(SCRATCH, (const char *[]){ODD_NAME},
                                         (const rn_tensor *[]){tensor}, 1));
    check_same_bytes(RECORDED "one.safetensors");
    rn_tensor_free(tensor);
}

static void check_saved(const char *name, const rn_tensor *tensor) {
    rn_tensor *loaded;
    assert_ok(rn_tensor_load(SCRATCH, name, &loaded));
    require(loaded->dtype == tensor->dtype && rn_shape_equal(&loaded->shape, &tensor->shape));
    require(memcmp(loaded->data, tensor->data, rn_tensor_bytes(tensor)) == 0);
    memset(loaded->data, 0, rn_tensor_bytes(loaded)); /* it is the caller's to write */
    rn_tensor_free(loaded);
}

static void every_dtype_and_rank_round_trips(void **state) {
    uint64_t seed = 1;
    const char *names[RN_BOOL];
    rn_tensor *tensors[RN_BOOL];
    for (int i = 0; i < RN_BOOL; i++) {
        rn_dtype dtype = (rn_dtype)(i + 1);
        int64_t dims[RN_MAX_RANK];
        for (int axis = 0; axis < RN_MAX_RANK; axis++)
            dims[axis] = i == 10 ? 0 : random_between(&seed, 1, 3);
        assert_ok(rn_tensor_create(dtype, i % (RN_MAX_RANK + 1), dims, &tensors[i]));
        for (size_t at = 0; at < rn_tensor_bytes(tensors[i]); at++)
            ((uint8_t *)tensors[i]->data)[at] = (uint8_t)random_bits(&seed);
        names[i] = rn_dtype_name(dtype);
        if (dtype == RN_BF16) {
            assert_fails(rn_tensor_save_npy(SCRATCH, tensors[i]), RN_UNSUPPORTED, "has no bf16");
            continue;
        }
        assert_ok(rn_tensor_save_npy(SCRATCH, tensors[i]));
        check_saved(NULL, tensors[i]);
    }
    assert_ok(
        rn_tensor_save_safetensors(SCRATCH, names, (const rn_tensor *const *)tensors, RN_BOOL));
    for (int i = 0; i < RN_BOOL; i++) {
        check_saved(names[i], tensors[i]);
        rn_tensor_free(tensors[i]);
    }
}

static void shares_aligned_bytes_and_copies_others(void **state) {
    file_bytes bytes = make_safetensors(
        "{\"\\u00e9\\ud83d\\ude00\\/\":{\"dtype\":\"U8\",\"shape\":[1],\"data_offsets\":[0,1]},\n"
        "\"odd\":{\"data_offsets\":[1,5],\"shape\":[],\"dtype\":\"U32\"},\"__metadata__\":null,"
        "\"new\":{\"dtype\":\"F8_E4M3\",\"shape\":[2],\"data_offsets\":[5,7]}}",
        7);
    require((bytes.size - 6) % 4 != 0);
    assert_ok(rn_file_replace(SCRATCH, &(rn_bytes){bytes.bytes, bytes.size}, 1));
    rn_tensor_file *file;
    rn_tensor *first, *again, *odd;
    assert_ok(rn_tensor_file_open(SCRATCH, &file));
    assert_ok(rn_tensor_file_get(file, "\xc3\xa9\xf0\x9f\x98\x80/", &first));
    assert_ok(rn_tensor_file_get(file, "\xc3\xa9\xf0\x9f\x98\x80/", &again));
    assert_ptr_equal(first->data, again->data);
    assert_fails(rn_tensor_file_get(file, "new", &odd), RN_UNSUPPORTED, "F8_E4M3");
    assert_ok(rn_tensor_file_get(file, "odd", &odd));
    assert_int_equal(*(uint32_t *)odd->data, 0x05040302);
    rn_tensor_file_close(file);
    rn_tensor_free(first);
    rn_tensor_free(again);
    rn_tensor_free(odd);
}

static void finds_metadata_and_explains_names(void **state) {
    rn_tensor_file *file;
    rn_tensor *tensor;
    assert_ok(rn_tensor_file_open(RECORDED "dtypes.safetensors", &file));
    const rn_map *metadata = &rn_tensor_file_contents(file)->metadata;
    assert_string_equal(rn_map_get(metadata, "note", strlen("note")), "a \"b\"\n");
    assert_int_equal(metadata->count, 1);
    assert_fails(rn_tensor_file_get(file, "f322", &tensor), RN_NOT_FOUND,
                 "dtypes.safetensors: no tensor is named 'f322'; did you mean 'f32'?");
    assert_fails(rn_tensor_file_get(file, NULL, &tensor), RN_INVALID_ARGUMENT, "and 7 more");
    assert_null(tensor);
    rn_tensor_file_close(file);
    assert_fails(rn_tensor_load(RECORDED "one.safetensors", "weights", &tensor), RN_NOT_FOUND,
                 "it holds");
    assert_fails(rn_tensor_load(RECORDED "absent.npy", NULL, &tensor), RN_NOT_FOUND, "absent.npy");
    assert_fails(rn_tensor_load(RECORDED "stored.npz", NULL, &tensor), RN_BAD_FILE, "zip archive");
}

#define NPY(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }"
#define ENTRY(name, shape, offsets) \
    "\"" name "\":{\"dtype\":\"U8\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static const struct {
    file_bytes (*make)(const char *header, size_t data_size);
    const char *header;
    size_t data_size;
    rn_status status;
    const char *message;
} headers[] = {
    {make_npy, "{\"shape\":(2L,1L),\"descr\":\"u1\",\"fortran_order\":True}", 2, RN_OK, ""},
    {make_npy, NPY("'<f4'", "(2,)"), 7, RN_BAD_FILE, "cut short"},
    {make_npy, NPY("'<f4'", "(2,)"), 9, RN_BAD_FILE, "too long"},
    {make_npy, NPY("'<f4'", "(1000000000000,)"), 4, RN_BAD_FILE, "cut short"},
    {make_npy, NPY("'<f4'", "(4294967296, 4294967296)"), 0, RN_LIMIT_EXCEEDED, "too large"},
    {make_npy, NPY("'<f4'", "(18446744073709551615,)"), 0, RN_BAD_FILE, "a size"},
    {make_npy, NPY("'<f4'", "(-1,)"), 4, RN_BAD_FILE, "a size"},
    {make_npy, NPY("'<f4'", "(1,1,1,1,1,1,1,1,1)"), 4, RN_LIMIT_EXCEEDED, "rank"},
    {make_npy, NPY("'<c8'", "()"), 8, RN_UNSUPPORTED, "'<c8'"},
    {make_npy, NPY("'|O'", "()"), 8, RN_UNSUPPORTED, "'|O'"},
    {make_npy, NPY("[('a', '<f4')]", "()"), 4, RN_UNSUPPORTED, "named fields"},
    {make_npy, "{'descr': '<f4', 'shape': ()}", 4, RN_BAD_FILE, "expected ','"},
    {make_npy, "{'descr': '<f4', 'shape': (), 'shape': ()}", 4, RN_BAD_FILE, "once"},
    {make_npy, NPY("'<f4'", "(2,)"), 8 + 136, RN_BAD_FILE, "np.save wrote several arrays"},
    {make_safetensors, " \n{" ENTRY("a", "[2]", "[0,2]") "}", 2, RN_OK, ""},
    {make_safetensors, "{" ENTRY("a", "[2],\"x\":[{\"]\":-1e3},null],\"y\":1", "[0,2]") "}", 2,
     RN_OK, ""},
    {make_safetensors, "{" ENTRY("a", "[2],\"x\":", "[0,2]") "}", 2, RN_BAD_FILE, "a value"},
    {make_safetensors, "{" ENTRY("a", "[2],\"shape\":[2]", "[0,2]") "}", 2, RN_BAD_FILE, "once"},
    {make_safetensors, "{}", 0, RN_NOT_FOUND, "no tensors"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[0,3]") "}", 3, RN_BAD_FILE, "'a': u8[2] takes 2"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[2,0]") "}", 2, RN_BAD_FILE, "rising"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[1,3]") "}", 3, RN_BAD_FILE, "gap"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[0,2]") "}", 3, RN_BAD_FILE, "too long"},
    {make_safetensors, "{" ENTRY("a", "[2.0]", "[0,2]") "}", 2, RN_BAD_FILE, "expected ']'"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[0,2]") ",}", 2, RN_BAD_FILE, "expected '\"'"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[0,2]") "}x", 2, RN_BAD_FILE, "its end"},
    {make_safetensors, "{" ENTRY("a", "[99999999999]", "[0,99999999999]") "}", 2, RN_BAD_FILE,
     "cut short"},
    {make_safetensors, "{" ENTRY("a", "[2]", "[0,2]") "," ENTRY("b", "[2]", "[1,3]") "}", 3,
     RN_BAD_FILE, "overlaps"},
    {make_safetensors, "{" ENTRY("a", "[1]", "[0,1]") "," ENTRY("a", "[1]", "[1,2]") "}", 2,
     RN_BAD_FILE, "two tensors"},
    {make_safetensors, "{" ENTRY("\\u0000", "[]", "[0,1]") "}", 1, RN_BAD_FILE, "a character"},
    {make_safetensors, "{" ENTRY("\\ud83d", "[]", "[0,1]") "}", 1, RN_BAD_FILE, "a character"},
    {make_safetensors, "{" ENTRY("\xc0\x80", "[]", "[0,1]") "}", 1, RN_BAD_FILE, "a character"},
    {make_safetensors, "{\"a\":{\"shape\":[]}}", 0, RN_BAD_FILE, "a dtype"},
    {make_safetensors, "{\"__metadata__\":{\"a\":1}}", 0, RN_BAD_FILE, "expected '\"'"},
    {make_safetensors, "{\"a\\", 0, RN_BAD_FILE, "a string that ends"},
};

/* From a block of exactly that size, so that a sanitizer sees any read past it. */
static rn_status decode(const file_bytes *file, size_t size, const char *name) {
    void *exact = rn_alloc(size);
    require(exact);
    rn_tensor *tensor;
    rn_status status = rn_tensor_decode(memcpy(exact, file->bytes, size), size, name, &tensor);
    require(!status == (tensor != NULL) && (status || rn_tensor_bytes(tensor) < size));
    rn_tensor_free(tensor);
    rn_free(exact);
    return status;
}

static void odd_headers_get_their_own_message(void **state) {
    for (size_t i = 0; i < RN_COUNT(headers); i++) {
        file_bytes file = headers[i].make(headers[i].header, headers[i].data_size);
        assert_fails(decode(&file, file.size, NULL), headers[i].status, headers[i].message);
    }
}

static void a_rank_past_the_limit_spoils_only_its_own_tensor(void **state) {
    file_bytes file = make_safetensors(
        "{" ENTRY("a", "[2,1,1,1,1,1,1,3,1,1]", "[0,6]") "," ENTRY("b", "[2]", "[6,8]") "}", 8);
    assert_ok(decode(&file, file.size, "b"));
    assert_fails(decode(&file, file.size, "a"), RN_LIMIT_EXCEEDED, "'a': the rank is above");
}

static void the_fields_of_a_tensor_proto_come_in_any_order(void **state) {
    wire fields[] = {wire_string(8, "name"), wire_bytes(9, "\5\6", 2), wire_int(2, 2),
                     wire_int(1, 2)};
    for (size_t first = 0; first < RN_COUNT(fields); first++) {
        wire file =
            WIRE(wire_join(fields + first, RN_COUNT(fields) - first), wire_join(fields, first));
        rn_tensor *tensor;
        assert_ok(rn_tensor_decode(file.bytes, file.size, NULL, &tensor));
        assert_tensor(tensor, "[5, 6]");
        rn_tensor_free(tensor);
    }
}

static void every_prefix_is_refused_and_no_flip_crashes(void **state) {
    const char *paths[] = {RECORDED "fortran_v2.npy", RECORDED "plain.npy",
                           RECORDED "dtypes.safetensors"};
    for (size_t i = 0; i < RN_COUNT(paths); i++) {
        file_bytes file = read_file(paths[i]);
        for (size_t size = 0; size < file.size; size++)
            assert_fails(decode(&file, size, "u8"), RN_BAD_FILE, size > 8 ? "cut short" : "file");
        for (size_t bit = 0; bit < 8 * RN_MIN(file.size, 256); bit++) {
            file.bytes[bit / 8] ^= 1U << bit % 8;
            assert_int_not_equal(decode(&file, file.size, "u64"), RN_OUT_OF_MEMORY);
            file.bytes[bit / 8] ^= 1U << bit % 8;
        }
    }
}

static rn_status save_as(const char *first, const char *second, const rn_tensor *tensor) {
    return rn_tensor_save_safetensors(SCRATCH, (const char *[]){first, second},
                                      (const rn_tensor *[]){tensor, tensor}, 2);
}

static void a_refused_save_leaves_the_old_file(void **state) {
    rn_tensor *tensor, *none;
    assert_ok(rn_tensor_load(RECORDED "plain.npy", NULL, &tensor));
    assert_ok(rn_tensor_save_npy(SCRATCH, tensor));
    assert_fails(save_as("a", "a", tensor), RN_INVALID_ARGUMENT, "two tensors are named 'a'");
    assert_fails(save_as("a", "__metadata__", tensor), RN_INVALID_ARGUMENT, "for itself");
    assert_fails(save_as("a", "\xff", tensor), RN_INVALID_ARGUMENT, "not UTF-8");
    assert_fails(save_as("a", NULL, tensor), RN_INVALID_ARGUMENT, "NULL");
    assert_fails(save_as("a", "b", NULL), RN_INVALID_ARGUMENT, "NULL");
    assert_fails(rn_tensor_save_npy(SCRATCH, NULL), RN_INVALID_ARGUMENT, "'tensor' is NULL");
    assert_fails(rn_tensor_load(NULL, NULL, &none), RN_INVALID_ARGUMENT, "'path' is NULL");
    assert_fails(rn_tensor_decode(NULL, 1, NULL, &none), RN_INVALID_ARGUMENT, "'bytes' is NULL");
    check_same_bytes(RECORDED "plain.npy");
    rn_tensor_free(tensor);
}

static int remove_scratch(void **state) {
    return remove(SCRATCH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_what_python_wrote),
        cmocka_unit_test(writes_what_python_wrote),
        cmocka_unit_test(every_dtype_and_rank_round_trips),
        cmocka_unit_test(shares_aligned_bytes_and_copies_others),
        cmocka_unit_test(finds_metadata_and_explains_names),
        cmocka_unit_test(odd_headers_get_their_own_message),
        cmocka_unit_test(a_rank_past_the_limit_spoils_only_its_own_tensor),
        cmocka_unit_test(the_fields_of_a_tensor_proto_come_in_any_order),
        cmocka_unit_test(every_prefix_is_refused_and_no_flip_crashes),
        cmocka_unit_test(a_refused_save_leaves_the_old_file),
    };
    return cmocka_run_group_tests(tests, NULL, remove_scratch);
}
