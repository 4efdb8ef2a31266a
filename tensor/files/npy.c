/* NumPy's .npy format, versions 1 to 3. */
#include <inttypes.h>
#include <string.h>

#include "base/platform/file.h"
#include "tensor/files/format.h"
#include "tensor/files/header.h"

#define MAGIC "\x93NUMPY"
enum { MAGIC_SIZE = 6, LENGTH_AT = 8, DATA_ALIGNMENT = 64 };

/* NumPy has no bf16. */
static const char *const codes[RN_BOOL + 1] = {
    [RN_F16] = "f2", [RN_F32] = "f4", [RN_F64] = "f8", [RN_I8] = "i1",
    [RN_I16] = "i2", [RN_I32] = "i4", [RN_I64] = "i8", [RN_U8] = "u1",
    [RN_U16] = "u2", [RN_U32] = "u4", [RN_U64] = "u8", [RN_BOOL] = "b1",
};

/* Reads a short Python string of printable ASCII, with no escapes. */
static rn_status read_word(rn_header *header, rn_label *word) {
    if (!rn_header_accept(header, "'") && !rn_header_accept(header, "\""))
        return rn_header_damaged(header, "a quote");
    uint8_t quote = header->at[-1];
    size_t length = 0;
    for (; header->at < header->end && *header->at != quote; header->at++) {
        if (*header->at < ' ' || *header->at > '~' || length == sizeof word->text - 1)
            break;
        word->text[length++] = (char)*header->at;
    }
    word->text[length] = '\0';
    if (header->at == header->end || *header->at != quote)
        return rn_header_damaged(header, "a closing quote");
    header->at++;
    return RN_OK;
}

static rn_status read_dtype(rn_header *header, rn_stored_tensor *stored) {
    if (rn_header_accept(header, "["))
        return rn_fail(RN_UNSUPPORTED, "it holds records with named fields; save a plain array");
    rn_label word;
    RN_TRY(read_word(header, &word));
    stored->big_endian = word.text[0] == '>';
    const char *code = word.text + (strspn(word.text, "<>|=") == 1);
    for (rn_dtype dtype = RN_F16; dtype <= RN_BOOL; dtype++)
        if (codes[dtype] && strcmp(code, codes[dtype]) == 0)
            stored->dtype = dtype;
    if (stored->dtype)
        return RN_OK;
    return rn_fail(RN_UNSUPPORTED,
                   "runnel has no dtype for NumPy's '%s'; save floats, integers or bools",
                   word.text);
}

static rn_status read_order(rn_header *header, rn_stored_tensor *stored) {
    stored->column_major = rn_header_accept(header, "True");
    if (stored->column_major || rn_header_accept(header, "False"))
        return RN_OK;
    return rn_header_damaged(header, "True or False");
}

static rn_status read_shape(rn_header *header, rn_stored_tensor *stored) {
    RN_TRY(rn_header_expect(header, "("));
    while (!rn_header_accept(header, ")")) {
        RN_TRY(rn_header_add_size(header, &stored->shape));
        rn_header_accept(header, "L"); /* Python 2's long */
        if (!rn_header_accept(header, ","))
            return rn_header_expect(header, ")");
    }
    return RN_OK;
}

static const struct {
    const char *key;
    rn_status (*read)(rn_header *header, rn_stored_tensor *stored);
} fields[] = {{"descr", read_dtype}, {"fortran_order", read_order}, {"shape", read_shape}};

static rn_status read_field(rn_header *header, bool *seen, rn_stored_tensor *stored) {
    rn_label key;
    RN_TRY(read_word(header, &key));
    for (size_t i = 0; i < RN_COUNT(fields); i++) {
        if (seen[i] || strcmp(key.text, fields[i].key) != 0)
            continue;
        seen[i] = true;
        RN_TRY(rn_header_expect(header, ":"));
        return fields[i].read(header, stored);
    }
    return rn_header_damaged(header, "each of descr, fortran_order and shape once");
}

static rn_status read_dict(rn_header *header, rn_stored_tensor *stored) {
    bool seen[RN_COUNT(fields)] = {false};
    for (size_t i = 0; i < RN_COUNT(fields); i++) {
        RN_TRY(rn_header_expect(header, i ? "," : "{"));
        RN_TRY(read_field(header, seen, stored));
    }
    rn_header_accept(header, ",");
    RN_TRY(rn_header_expect(header, "}"));
    return rn_header_expect_end(header);
}

bool rn_npy_matches(const uint8_t *bytes, size_t size) {
    return size >= 2 && memcmp(bytes, MAGIC, RN_MIN(size, MAGIC_SIZE)) == 0;
}

static size_t length_size(int version) {
    return version == 1 ? 2 : 4;
}

uint64_t rn_npy_header_end(const uint8_t *start) {
    return rn_header_end(start, LENGTH_AT, length_size(start[MAGIC_SIZE]));
}

rn_status rn_npy_index(const uint8_t *bytes, size_t size, rn_contents *contents) {
    int version = size > MAGIC_SIZE ? bytes[MAGIC_SIZE] : 1;
    if (version < 1 || version > 3)
        return rn_fail(RN_UNSUPPORTED, "it is .npy version %d; runnel reads 1 to 3", version);
    rn_header header;
    rn_stored_tensor stored = {0};
    RN_TRY(rn_header_find(bytes, size, LENGTH_AT, length_size(version), &header));
    RN_TRY(read_dict(&header, &stored));
    RN_TRY(rn_shape_check_size(stored.dtype, &stored.shape));
    stored.begin = (uint64_t)(header.end - bytes);
    stored.end = stored.begin + rn_shape_bytes(stored.dtype, &stored.shape);
    rn_status status = rn_header_check_size(stored.end, size);
    /* np.load would give the first array, and lose the others without a word. */
    if (size >= stored.end + DATA_ALIGNMENT)
        rn_set_error("%s; if np.save wrote several arrays into it, give each a file of its own",
                     rn_error_message());
    RN_TRY(status);
    return RN_PUSH(contents->tensors, stored);
}

static void write_dict(const rn_tensor *tensor, size_t start, rn_text *dict) {
    const rn_shape *shape = &tensor->shape;
    rn_text_printf(dict, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   rn_dtype_size(tensor->dtype) == 1 ? '|' : '<', codes[tensor->dtype]);
    for (int axis = 0; axis < shape->rank; axis++)
        rn_text_printf(dict, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    rn_text_printf(dict, "%s), }", shape->rank == 1 ? "," : "");
    size_t used = start + dict->length + 1;
    rn_text_printf(dict, "%*s\n", (int)(rn_align_up(used, DATA_ALIGNMENT) - used), "");
}

rn_status rn_npy_write(const char *path, const rn_tensor *tensor) {
    if (!codes[tensor->dtype])
        return rn_fail(RN_UNSUPPORTED, "%s: .npy has no %s; convert to f32, or save as safetensors",
                       path, rn_dtype_name(tensor->dtype));
    rn_text dict = {0};
    write_dict(tensor, LENGTH_AT + 2, &dict);
    uint8_t version_and_length[] = {1, 0, (uint8_t)dict.length, (uint8_t)(dict.length >> 8)};
    rn_bytes parts[] = {{MAGIC, MAGIC_SIZE},
                        {version_and_length, sizeof version_and_length},
                        {dict.chars, dict.length},
                        {tensor->data, rn_tensor_bytes(tensor)}};
    rn_status status = rn_text_status(&dict);
    if (!status)
        status = rn_file_replace(path, parts, RN_COUNT(parts));
    rn_text_release(&dict);
    return status;
}
