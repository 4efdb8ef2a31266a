/* Reads a tensor or a slice of one from a bundle, by copying from each stored slice that overlaps
 * it. TensorFlow 1 partitions variables this way, and TensorFlow 2 cuts them to fit its shards. */
#include <stdlib.h>
#include <string.h>

#include "formats/bundle/bundle.h"

enum { SLICES = 7, EXTENT = 1, START = 1, LENGTH = 2 }; /* BundleEntryProto and TensorSliceProto */
enum { WHOLE_AXIS = -1 };

/* A hyperrectangle of a tensor's elements. */
typedef struct box {
    int64_t start[RN_MAX_RANK];
    rn_shape shape;
} box;

static bool add_axis(box *b, const rn_shape *whole, int64_t start, int64_t length) {
    int axis = b->shape.rank;
    if (axis == whole->rank)
        return false;
    int64_t size = whole->dims[axis];
    b->start[axis] = start;
    b->shape.dims[b->shape.rank++] = length = length == WHOLE_AXIS ? size : length;
    return start >= 0 && length >= 0 && start <= size && length <= size - start;
}

static bool parse_box(const char *text, const rn_shape *whole, box *out) {
    *out = (box){.shape = *whole};
    if (!*text)
        return true;
    char *at = (char *)text;
    for (int axis = 0; axis < whole->rank; axis++)
        if (strtoll(at, &at, 10) != whole->dims[axis] || *at++ != ' ')
            return false;
    out->shape.rank = 0;
    do {
        int64_t start = 0, length = WHOLE_AXIS;
        if (*at == '-') {
            at++;
        } else {
            start = strtoll(at, &at, 10);
            length = *at == ',' ? strtoll(at + 1, &at, 10) : INT64_MIN;
        }
        if (!add_axis(out, whole, start, length))
            return false;
    } while (*at++ == ':');
    return !at[-1] && out->shape.rank == whole->rank;
}

/* ---- The keys of stored slices, in TensorFlow's order-preserving code ---- */

/* A number of n bytes starts with n one bits and a zero. Sizes are below 2^55, so n is at most 8.
 */
static void append_number(rn_text *key, int64_t number) {
    if (number == WHOLE_AXIS) {
        rn_text_append(key, "\x7f", 1);
        return;
    }
    unsigned size = 1;
    while (size < 8 && number >> (7 * size - 1))
        size++;
    uint64_t code = (uint64_t)number | ((UINT64_C(1) << size) - 1) << 7 * size;
    while (size--)
        rn_text_append(key, &(char){(char)(code >> 8 * size)}, 1);
}

static bool read_stored_box(const rn_bundle_entry *whole, rn_message slice, rn_text *key,
                            box *out) {
    int rank = whole->type.shape.rank;
    key->length = 0;
    rn_text_append(key, "", 1);
    rn_text_append(key, whole->name, strlen(whole->name));
    rn_text_append(key, (const char[]){0, 1, rank != 0, (char)rank}, rank ? 4 : 3);
    *out = (box){0};
    for (rn_field field; rn_message_seek(&slice, EXTENT, &field);) {
        rn_message extent = rn_field_body(&field);
        int64_t start = rn_message_int(extent, START);
        int64_t length =
            rn_message_count(extent, LENGTH) ? rn_message_int(extent, LENGTH) : WHOLE_AXIS;
        if (!add_axis(out, &whole->type.shape, start, length))
            return false;
        append_number(key, start);
        append_number(key, length);
    }
    return out->shape.rank == rank;
}

/* ---- Assembling ---- */

typedef struct assembly {
    rn_bundle *bundle;
    const rn_bundle_entry *whole;
    box wanted;
    rn_text key;
    rn_tensor *tensor;
    int64_t missing; /* the elements that no slice has given yet */
} assembly;

static rn_status misfit(const assembly *a) {
    return rn_fail(RN_BAD_FILE, "%s: the slices of '%.200s' do not give the part that is wanted",
                   a->bundle->index_path, a->whole->name);
}

static box overlap(const box *a, const box *b) {
    box both = *a;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        int64_t end =
            RN_MIN(a->start[axis] + a->shape.dims[axis], b->start[axis] + b->shape.dims[axis]);
        both.start[axis] = RN_MAX(a->start[axis], b->start[axis]);
        both.shape.dims[axis] = RN_MAX(end - both.start[axis], 0);
    }
    return both;
}

/* Gives the position in `outer` of that element of `inner`. */
static size_t position_in(const box *outer, const box *inner, int64_t element) {
    int64_t position = 0, stride = 1;
    for (int axis = inner->shape.rank; axis--;) {
        int64_t index = inner->start[axis] + element % inner->shape.dims[axis];
        position += (index - outer->start[axis]) * stride;
        stride *= outer->shape.dims[axis];
        element /= inner->shape.dims[axis];
    }
    return (size_t)position;
}

static rn_status copy_rows(assembly *a, const rn_bundle_entry *entry, const box *stored,
                           const box *both) {
    rn_dtype dtype = entry->type.dtype;
    const rn_shape *shape = &a->wanted.shape;
    if (rn_shape_bytes(dtype, shape) > a->bundle->size)
        return misfit(a);
    rn_tensor *whole = a->tensor;
    if (!whole)
        RN_TRY(rn_tensor_alloc(dtype, shape, &whole));
    if (!a->tensor)
        memset(whole->data, 0, rn_tensor_bytes(whole)); /* stored slices may overlap */
    a->tensor = whole;
    rn_tensor *part = NULL;
    RN_TRY(rn_bundle_read_entry(a->bundle, entry, false, &part));
    size_t size = rn_dtype_size(dtype);
    int64_t row = both->shape.dims[shape->rank - 1], count = rn_shape_count(&both->shape);
    for (int64_t element = 0; element < count; element += row)
        memcpy((char *)whole->data + position_in(&a->wanted, both, element) * size,
               (char *)part->data + position_in(stored, both, element) * size, (size_t)row * size);
    rn_tensor_free(part);
    return RN_OK;
}

static rn_status add_part(assembly *a, const rn_bundle_entry *entry, const box *stored) {
    box both = overlap(stored, &a->wanted);
    int64_t count = rn_shape_count(&both.shape);
    if (count > a->missing || entry->type.dtype != a->whole->type.dtype ||
        !rn_shape_equal(&entry->type.shape, &stored->shape))
        return misfit(a);
    a->missing -= count;
    if (!a->tensor && rn_shape_equal(&both.shape, &stored->shape) &&
        rn_shape_equal(&both.shape, &a->wanted.shape))
        return rn_bundle_read_entry(a->bundle, entry, true, &a->tensor);
    return count ? copy_rows(a, entry, stored, &both) : RN_OK;
}

static rn_status assemble(assembly *a) {
    rn_message slices = a->whole->fields;
    a->missing = rn_shape_count(&a->wanted.shape);
    if (!rn_message_count(slices, SLICES))
        RN_TRY(add_part(a, a->whole, &(box){.shape = a->whole->type.shape}));
    for (rn_field field; rn_message_seek(&slices, SLICES, &field);) {
        box stored;
        if (!read_stored_box(a->whole, rn_field_body(&field), &a->key, &stored))
            return misfit(a);
        RN_TRY(rn_text_status(&a->key));
        rn_bundle_entry entry;
        RN_TRY(rn_bundle_find(a->bundle, (rn_bytes){a->key.chars, a->key.length}, a->whole->name,
                              &entry));
        RN_TRY(add_part(a, &entry, &stored));
    }
    return a->missing || !a->tensor ? misfit(a) : RN_OK;
}

rn_status rn_bundle_read(rn_bundle *bundle, const char *key, const char *slice, rn_tensor **out) {
    rn_bundle_entry whole;
    RN_TRY(rn_bundle_find(bundle, (rn_bytes){key, strlen(key)}, key, &whole));
    assembly a = {.bundle = bundle, .whole = &whole};
    rn_status status = parse_box(slice, &whole.type.shape, &a.wanted) ? assemble(&a) : misfit(&a);
    rn_text_release(&a.key);
    if (status)
        rn_tensor_free(a.tensor);
    *out = status ? NULL : a.tensor;
    return status;
}
