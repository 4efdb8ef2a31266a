/* Reads a lookup table from a vocabulary file among a SavedModel's assets. Each line is an entry,
 * whose key and value are each a column, the whole line or the line's number. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "tensor/dtype.h"

enum { LINE_NUMBER = -1 }; /* in place of a column; -2 is the whole line */

typedef struct vocabulary {
    int64_t columns[RN_TF_PARTS], offset;
    char delimiter;
    rn_tensor *parts[RN_TF_PARTS];
} vocabulary;

typedef struct span {
    const char *start, *end;
} span;

/* Removes the text up to the first separator from `rest`, and gives it. */
static span cut(span *rest, char separator) {
    span first = {rest->start, rest->start};
    while (first.end < rest->end && *first.end != separator)
        first.end++;
    rest->start = first.end + (first.end < rest->end);
    return first;
}

static span trimmed(span text) {
    while (text.start < text.end && (unsigned char)*text.start <= ' ')
        text.start++;
    while (text.start < text.end && (unsigned char)text.end[-1] <= ' ')
        text.end--;
    return text;
}

static bool parse(span text, rn_dtype dtype, rn_scalar *out) {
    size_t length = (size_t)(text.end - text.start);
    if (rn_dtype_in(dtype, RN_FLOATS))
        return rn_parse_number(text.start, length, &out->f);
    bool is_negative = length && *text.start == '-';
    if (!rn_parse_unsigned(text.start + is_negative, length - is_negative, &out->u) ||
        out->u > (uint64_t)INT64_MAX + is_negative)
        return false;
    out->u = is_negative ? 0 - out->u : out->u;
    return rn_scalar_fits(*out, RN_I64, dtype);
}

/* TensorFlow adds the offset to a line's number, and also to any i32. */
static rn_status read_part(const vocabulary *v, int part, span line, int64_t number) {
    rn_tensor *tensor = v->parts[part];
    int64_t column = v->columns[part];
    span cell = line;
    bool has_cell = true;
    for (int64_t i = 0; has_cell && i <= column; i++) {
        has_cell = line.start < line.end;
        cell = cut(&line, v->delimiter);
    }
    rn_scalar value = {.i = number};
    if (!has_cell || (column != LINE_NUMBER && !parse(trimmed(cell), tensor->dtype, &value)))
        return rn_fail(RN_BAD_FILE, "line %lld has no %s for its %s", (long long)number + 1,
                       rn_dtype_name(tensor->dtype), part ? "value" : "key");
    if (column == LINE_NUMBER || tensor->dtype == RN_I32)
        value.u += (uint64_t)v->offset;
    rn_scalar_store(tensor->dtype, tensor->data, number, value);
    return RN_OK;
}

/* As in TensorFlow, a key may come again only with the same value. */
static rn_status check_repeats(const vocabulary *v, int64_t count) {
    const rn_tensor *keys = v->parts[RN_TF_KEYS], *values = v->parts[RN_TF_VALUES];
    size_t key_size = rn_dtype_size(keys->dtype), value_size = rn_dtype_size(values->dtype);
    rn_map seen = {0};
    rn_status status = RN_OK;
    for (size_t line = 0; !status && line < (size_t)count; line++) {
        const char *key = (const char *)keys->data + line * key_size;
        char *value = (char *)values->data + line * value_size;
        const char *earlier = rn_map_get(&seen, key, key_size);
        if (earlier && memcmp(earlier, value, value_size) != 0)
            status = rn_fail(RN_BAD_FILE, "line %zu gives an earlier key another value", line + 1);
        else
            status = rn_map_put(&seen, key, key_size, value);
    }
    rn_map_release(&seen);
    return status;
}

/* `wanted` is the number of lines to take, or -1 for all. */
static rn_status read_lines(vocabulary *v, span text, int64_t wanted, const rn_dtype *dtypes) {
    int64_t count = 0;
    for (span rest = text; rest.start < rest.end && count != wanted; count++)
        cut(&rest, '\n');
    if (count < wanted)
        return rn_fail(RN_BAD_FILE, "it has %lld lines, and should have %lld", (long long)count,
                       (long long)wanted);
    for (int part = 0; part < RN_TF_PARTS; part++) {
        RN_TRY(rn_tensor_create(dtypes[part], 1, &count, &v->parts[part]));
        span rest = text;
        for (int64_t number = 0; number < count; number++)
            RN_TRY(read_part(v, part, cut(&rest, '\n'), number));
    }
    return check_repeats(v, count);
}

/* A model may be a stranger's, so neither an asset's name nor a link may lead out of its folder. */
static rn_status read_asset(rn_tf_importer *importer, const char *name, const char **path,
                            rn_blob **out) {
    const char *relative = rn_arena_printf(&importer->file.arena, "assets/%s", name);
    if (!relative)
        return RN_OUT_OF_MEMORY;
    RN_TRY(rn_graph_find_inside(importer->graph, relative, path));
    if (!*path)
        return rn_fail(RN_NOT_FOUND, "%s needs %.300s, which is not a file inside its folder",
                       importer->graph->path, relative);
    RN_TRY(rn_graph_note_file(importer->graph, *path));
    return rn_blob_read(*path, out);
}

void rn_tf_read_vocabulary(rn_tf_call *c, const rn_dtype *dtypes, const rn_value **out) {
    rn_tf_importer *importer = c->instance->importer;
    const rn_tf_resource *file = rn_tf_resource_of(importer, rn_tf_input(c, 1));
    if (!c->b->status && (!file || !file->asset))
        c->b->status = rn_fail(RN_UNSUPPORTED, "its file is not an asset of a SavedModel");
    if (c->b->status || !file)
        return;
    rn_message delimiter = rn_tf_field(c, "delimiter", RN_TF_STRING);
    vocabulary v = {.columns = {rn_tf_number(c, "key_index", 0), rn_tf_number(c, "value_index", 0)},
                    .offset = rn_tf_number(c, "offset", 0),
                    .delimiter = rn_message_size(delimiter) ? (char)*delimiter.at : '\t'};
    const char *path = NULL;
    rn_blob *blob = NULL;
    rn_status status = read_asset(importer, file->asset, &path, &blob);
    if (!status) {
        span text = {(const char *)blob->bytes, (const char *)blob->bytes + blob->size};
        status = read_lines(&v, text, rn_tf_number(c, "vocab_size", -1), dtypes);
        status = rn_annotate(status, "%s", path);
    }
    rn_blob_release(blob);
    rn_tf_reject_file(importer, status);
    for (int part = 0; part < RN_TF_PARTS; part++)
        out[part] = rn_adopt_tensor(c->b, v.parts[part]);
}
