/* Device strings, as tf.device reads and merges them. */
#include "graph/device_spec.h"

#include <limits.h>
#include <string.h>

/* The types that may be written without "device:". */
#define SHORT_TYPES "CPU|GPU|TPU|EPU|CUSTOM"

enum { MAX_FIELDS = 3, FIELD_SIZE = sizeof(((rn_device_spec *)0)->job) };

/* One part of a device string: the text between two slashes, split at its colons. */
typedef struct part {
    char fields[MAX_FIELDS][FIELD_SIZE];
    int count;
} part;

static rn_status split_part(const char *text, size_t length, part *out) {
    *out = (part){.count = 1};
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == ':') {
            if (out->count++ == MAX_FIELDS)
                return rn_fail(RN_INVALID_ARGUMENT, "too many colons");
            used = 0;
        } else if (used + 1 == FIELD_SIZE) {
            return rn_fail(RN_INVALID_ARGUMENT, "a field is longer than %d bytes", FIELD_SIZE - 1);
        } else {
            out->fields[out->count - 1][used++] = text[i];
        }
    }
    return RN_OK;
}

/* Like Python's int(), this takes spaces around the digits, and a plus sign. */
static rn_status read_index(const char *field, int *out) {
    if (strcmp(field, "*") == 0)
        return RN_OK;
    const char *digits = field + strspn(field, " \t");
    if (*digits == '+')
        digits++;
    size_t length = strspn(digits, "0123456789");
    if (!length || digits[length + strspn(digits + length, " \t")])
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' is not an index such as 0, or *", field);
    uint64_t index = 0;
    if (!rn_parse_unsigned(digits, length, &index) || index > INT_MAX)
        return rn_fail(RN_INVALID_ARGUMENT, "the index %s is too large", field);
    *out = (int)index;
    return RN_OK;
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-';
}

static rn_status read_word(const char *field, const char *what, char *out, size_t size) {
    if (strcmp(field, "*") == 0)
        return RN_OK;
    size_t length = 0;
    while (is_word_character(field[length]))
        length++;
    if (!length || field[length] || length >= size)
        return rn_fail(RN_INVALID_ARGUMENT, "'%s' is not the name of a %s", field, what);
    memcpy(out, field, length + 1);
    return RN_OK;
}

/* Reads a type from field `first`, and an index if one follows. */
static rn_status read_device(const part *p, int first, rn_device_spec *spec) {
    if (spec->type[0] || spec->index != RN_UNSET)
        return rn_fail(RN_INVALID_ARGUMENT, "it names two devices");
    RN_TRY(read_word(p->fields[first], "device type", spec->type, sizeof spec->type));
    for (char *c = spec->type; *c; c++)
        if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    return first + 1 < p->count ? read_index(p->fields[first + 1], &spec->index) : RN_OK;
}

static rn_status refuse_part(const part *p) {
    const char *key = p->fields[0];
    if (rn_equal_ignoring_case(key, "cuda"))
        return rn_fail(RN_INVALID_ARGUMENT, "that is PyTorch's spelling; write \"GPU:%s\"",
                       p->count > 1 ? p->fields[1] : "0");
    if (rn_equal_ignoring_case(key, "physical_device") && p->count == MAX_FIELDS)
        return rn_fail(RN_INVALID_ARGUMENT, "write \"/device:%s:%s\"", p->fields[1], p->fields[2]);
    return rn_fail(RN_INVALID_ARGUMENT,
                   "'%s' is not understood there; write \"CPU:0\", \"GPU:1\" or in full "
                   "\"/job:localhost/replica:0/task:0/device:GPU:1\"",
                   key);
}

static rn_status read_part(const part *p, rn_device_spec *spec) {
    const char *key = p->fields[0], *field = p->fields[1];
    if (p->count == 1 && !key[0])
        return RN_OK;
    if (p->count > 1 && rn_equal_ignoring_case(key, "device"))
        return read_device(p, 1, spec);
    if (p->count < MAX_FIELDS && rn_choice_index(SHORT_TYPES, key) >= 0)
        return read_device(p, 0, spec);
    if (p->count != 2)
        return refuse_part(p);
    if (rn_equal_ignoring_case(key, "job"))
        return read_word(field, "job", spec->job, sizeof spec->job);
    if (rn_equal_ignoring_case(key, "replica"))
        return read_index(field, &spec->replica);
    if (rn_equal_ignoring_case(key, "task"))
        return read_index(field, &spec->task);
    return refuse_part(p);
}

static rn_status read_parts(const char *text, rn_device_spec *spec) {
    while (*text) {
        size_t length = strcspn(text, "/");
        part p;
        RN_TRY(split_part(text, length, &p));
        RN_TRY(read_part(&p, spec));
        text += length + (text[length] == '/');
    }
    return RN_OK;
}

rn_status rn_device_spec_parse(const char *text, rn_device_spec *out) {
    *out = (rn_device_spec){.replica = RN_UNSET, .task = RN_UNSET, .index = RN_UNSET};
    rn_status status = read_parts(text, out);
    return rn_annotate(status, "bad device \"%.200s\"", text);
}

rn_device_spec rn_device_spec_merge(const rn_device_spec *outer, const rn_device_spec *inner) {
    rn_device_spec merged = *outer;
    if (inner->job[0])
        memcpy(merged.job, inner->job, sizeof merged.job);
    if (inner->replica != RN_UNSET)
        merged.replica = inner->replica;
    if (inner->task != RN_UNSET)
        merged.task = inner->task;
    if (inner->type[0])
        memcpy(merged.type, inner->type, sizeof merged.type);
    bool changes_type = outer->type[0] && strcmp(merged.type, outer->type) != 0;
    if (inner->index != RN_UNSET || changes_type)
        merged.index = inner->index;
    return merged;
}

rn_label rn_device_spec_label(const rn_device_spec *spec) {
    rn_label label = {""};
    if (spec->job[0])
        rn_label_append(&label, "/job:%s", spec->job);
    if (spec->replica != RN_UNSET)
        rn_label_append(&label, "/replica:%d", spec->replica);
    if (spec->task != RN_UNSET)
        rn_label_append(&label, "/task:%d", spec->task);
    if (spec->index != RN_UNSET)
        rn_label_append(&label, "/device:%s:%d", spec->type[0] ? spec->type : "*", spec->index);
    else if (spec->type[0])
        rn_label_append(&label, "/device:%s:*", spec->type);
    return label;
}
