/* Reading a tensor from a file, whose format is detected from its first bytes. */
#include "cli/io/source.h"

#include <ctype.h>
#include <string.h>

#include "base/platform/file.h"
#include "cli/io/compression.h"
#include "cli/io/files.h"
#include "cli/io/table/encoding.h"
#include "cli/io/tensors.h"

#define FORMATS                                                                                   \
    "runnel reads .npy, .npz, safetensors, TensorProto, IDX, PNG, JPEG and text tables, gzipped " \
    "or not"

enum { SNIFFED_BYTES = 9 }; /* enough for is_tensor_file */

/* These formats are not supported, but users may try them, so the error names them. */
static const struct {
    const char *start, *what;
} foreign[] = {
    {"GIF87a", "a GIF picture"},
    {"GIF89a", "a GIF picture"},
    {"\x89HDF", "an HDF5 file"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook"},
    {"\xfd\x37zXZ", "compressed with xz"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd"},
    {"version https://git-lfs", "a Git LFS pointer"},
};

static bool starts_with(const rn_text *bytes, const char *start) {
    return strncmp(bytes->chars, start, strlen(start)) == 0;
}

/* Safetensors has no signature. It starts with a 64-bit length, whose low bytes may look like any
 * other format's signature, and then a brace. */
static bool is_tensor_file(const rn_text *bytes) {
    return starts_with(bytes, "\x93N") ||
           (bytes->length >= SNIFFED_BYTES && memcmp(bytes->chars + 5, "\0\0\0{", 4) == 0);
}

/* A TensorProto has no signature either. It starts with the tag of its sizes or of its dtype. The
 * tag of packed sizes is a line feed, which may start a text too, so that case is decoded to be
 * sure. */
static bool is_tensor_proto(const rn_text *bytes) {
    rn_tensor *tensor = NULL;
    char first = bytes->chars[0];
    bool decodes = first == '\n' && !rn_tensor_decode(bytes->chars, bytes->length, NULL, &tensor);
    rn_tensor_free(tensor);
    return decodes || first == '\x08' || first == '\x10';
}

static rn_status load_tensor(const cli_source *source, const char *name, rn_tensor **out) {
    if (source->is_unread)
        return rn_tensor_load(source->path, name, out);
    rn_status status = rn_tensor_decode(source->bytes.chars, source->bytes.length, name, out);
    return rn_annotate(status, "%s", source->path);
}

static cli_status read_tensor_file(const cli_source *source, rn_tensor **out) {
    const char *name = source->member ? source->member : rn_value_name(source->target);
    rn_status status = load_tensor(source, name, out);
    if (status != RN_NOT_FOUND || source->member)
        return cli_check(status);
    status = load_tensor(source, NULL, out);
    if (status != RN_INVALID_ARGUMENT)
        return cli_check(status);
    return cli_fail("no tensor named '%s' is in %s (write %s:NAME)", name, rn_error_message(),
                    source->path);
}

/* Before release 1.14, ONNX stored bf16 as its bits in a u16 tensor. */
static cli_status read_tensor_proto(const cli_source *source, rn_tensor **out) {
    CLI_TRY(read_tensor_file(source, out));
    rn_tensor *bits = *out;
    if (rn_tensor_dtype(bits) != RN_U16 || rn_value_dtype(source->target) != RN_BF16)
        return CLI_DONE;
    cli_status status =
        cli_check(rn_tensor_create(RN_BF16, rn_tensor_rank(bits), rn_tensor_dims(bits), out));
    if (!status)
        memcpy(rn_tensor_data(*out), rn_tensor_data(bits), cli_tensor_bytes(bits));
    rn_tensor_free(bits);
    return status;
}

/* Matches a list as JSON or Python writes it, such as "[[1, 2]]", but not a title such as
 * "[Data]". */
static bool is_literal(const char *text) {
    text += strspn(text, " \t\n");
    char first = text[strspn(text, "[ \t\n")];
    return *text == '[' && (!isalpha((unsigned char)first) || text[strcspn(text, ",]")] == ',');
}

static cli_status refuse_member(const cli_source *source) {
    if (!source->member)
        return CLI_DONE;
    return cli_fail("%s holds no named tensors and no table, so ':%s' picks nothing", source->path,
                    source->member);
}

static cli_status read_text(cli_source *source, rn_tensor **out) {
    CLI_TRY(cli_convert_to_utf8(source->path, &source->bytes));
    if (!cli_normalize_text(&source->bytes))
        return cli_fail("%s is damaged or of an unknown format; " FORMATS
                        ". Text in UTF-16 needs its byte order mark",
                        source->path);
    if (!is_literal(source->bytes.chars))
        return cli_read_table(source, out);
    CLI_TRY(refuse_member(source));
    return cli_check_in(source->path,
                        rn_tensor_parse(source->bytes.chars, rn_value_dtype(source->target), out));
}

static cli_status decode(cli_source *source, rn_tensor **out) {
    const rn_text *bytes = &source->bytes;
    if (!bytes->length)
        return cli_fail("%s is empty", source->path);
    if (starts_with(bytes, "\x93N"))
        CLI_TRY(refuse_member(source));
    if (is_tensor_file(bytes))
        return read_tensor_file(source, out);
    if (is_tensor_proto(bytes))
        return read_tensor_proto(source, out);
    if (starts_with(bytes, "PK\3\4"))
        return cli_read_npz(source, out);
    for (size_t i = 0; i < RN_COUNT(foreign); i++)
        if (starts_with(bytes, foreign[i].start))
            return cli_fail("%s is %s; " FORMATS, source->path, foreign[i].what);
    bool is_picture = cli_is_picture(bytes);
    if (!is_picture && !cli_is_idx(bytes))
        return read_text(source, out);
    CLI_TRY(refuse_member(source));
    return is_picture ? cli_read_picture(source, out) : cli_read_idx(source, out);
}

static cli_status read_start(cli_source *source, size_t size) {
    rn_open_file *file;
    CLI_TRY(cli_check(rn_file_open(source->path, &file)));
    rn_status status = rn_file_read_at(file, 0, cli_text_reserve(&source->bytes, size), size);
    rn_text_commit(&source->bytes, size);
    rn_file_release(file);
    return cli_check(status);
}

/* Of a .npy or safetensors file only the start is read here. The library then reads the one tensor
 * straight into its place, so that a data set is never in memory twice. */
static cli_status read_bytes(cli_source *source) {
    rn_file_stamp stamp;
    if (strcmp(source->path, "-") != 0 && rn_file_stamp_of(source->path, &stamp)) {
        CLI_TRY(read_start(source, (size_t)RN_MIN(stamp.size, SNIFFED_BYTES)));
        source->is_unread = is_tensor_file(&source->bytes);
        if (source->is_unread)
            return CLI_DONE;
        source->bytes.length = 0;
    }
    return cli_read_file(source->path, &source->bytes);
}

static cli_status read_and_decode(cli_source *source, rn_tensor **out) {
    CLI_TRY(read_bytes(source));
    if (starts_with(&source->bytes, "\x1f\x8b") && !is_tensor_file(&source->bytes))
        CLI_TRY(cli_gunzip(source->path, &source->bytes));
    return decode(source, out);
}

cli_status cli_source_read(cli_source *source, rn_tensor **out) {
    *out = NULL;
    cli_status status = read_and_decode(source, out);
    rn_text_release(&source->bytes);
    CLI_TRY(status);
    rn_text context = {0};
    cli_text_printf(&context, "feed '%s' from %s", rn_value_name(source->target), source->path);
    status = cli_tensor_convert(out, rn_value_dtype(source->target), context.chars);
    rn_text_release(&context);
    return status;
}
