/* TF_TString. Programs that were built with TensorFlow's header read and free these with its inline
 * code, so the layout is fixed. The low two bits of the first byte give the kind, and the size is
 * above them, in that byte for a small string and in a whole word for the others:
 *
 *     small    size, up to 22 bytes, NUL
 *     large    size, capacity, pointer from malloc
 *     offset   32-bit size, 32-bit distance from the string's own address
 *     view     size, pointer */
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/internal.h"

enum { KIND_BITS = 2, SMALL_CAPACITY = sizeof(TF_TString) - 2 };

typedef union layout {
    struct {
        uint8_t size;
        char bytes[SMALL_CAPACITY + 1];
    } small;
    struct {
        size_t size, capacity;
        char *bytes;
    } large;
    struct {
        uint32_t size, distance;
    } offset;
    struct {
        size_t size;
        const char *bytes;
    } view;
} layout;

_Static_assert(sizeof(layout) == sizeof(TF_TString), "the header's struct only reserves the room");

static layout layout_of(const TF_TString *string) {
    layout fields;
    memcpy(&fields, string, sizeof fields);
    return fields;
}

void TF_StringInit(TF_TString *string) {
    *string = (TF_TString){{0}};
}

TF_TString_Type TF_StringGetType(const TF_TString *string) {
    return (TF_TString_Type)(layout_of(string).small.size & ((1 << KIND_BITS) - 1));
}

size_t TF_StringGetSize(const TF_TString *string) {
    layout s = layout_of(string);
    const size_t sizes[] = {s.small.size, s.large.size, s.offset.size, s.view.size};
    return sizes[TF_StringGetType(string)] >> KIND_BITS;
}

size_t TF_StringGetCapacity(const TF_TString *string) {
    const size_t capacities[] = {SMALL_CAPACITY, layout_of(string).large.capacity, 0, 0};
    return capacities[TF_StringGetType(string)];
}

const char *TF_StringGetDataPointer(const TF_TString *string) {
    layout s = layout_of(string);
    TF_TString_Type kind = TF_StringGetType(string);
    if (kind == TF_TSTR_LARGE || kind == TF_TSTR_VIEW)
        return kind == TF_TSTR_LARGE ? s.large.bytes : s.view.bytes;
    return (const char *)string + (kind == TF_TSTR_SMALL ? 1 : s.offset.distance);
}

void TF_StringDealloc(TF_TString *string) {
    if (TF_StringGetType(string) != TF_TSTR_LARGE)
        return;
    free(layout_of(string).large.bytes);
    TF_StringInit(string);
}

static void replace(TF_TString *string, const layout *fields) {
    TF_StringDealloc(string);
    memcpy(string, fields, sizeof *fields);
}

/* The call has no status, so with no memory the string is left empty. */
void TF_StringCopy(TF_TString *string, const char *bytes, size_t size) {
    layout made = {.large = {0}};
    char *to = made.small.bytes;
    if (size <= SMALL_CAPACITY) {
        made.small.size = (uint8_t)(size << KIND_BITS);
    } else if ((to = calloc(size + 1, 1))) {
        made.large.size = size << KIND_BITS | TF_TSTR_LARGE;
        made.large.capacity = size;
        made.large.bytes = to;
    }
    if (to && size)
        memcpy(to, bytes, size);
    replace(string, &made);
}

void TF_StringAssignView(TF_TString *string, const char *bytes, size_t size) {
    layout made = {.large = {0}};
    made.view.size = size << KIND_BITS | TF_TSTR_VIEW;
    made.view.bytes = bytes;
    replace(string, &made);
}
