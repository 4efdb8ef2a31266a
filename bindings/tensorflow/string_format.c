/* The op StringFormat, which lays tensors out as NumPy does, with "..." for the middle of a long
 * axis. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/tensorflow/eager.h"

static void write_text(rn_libtf_writer *out, const char *text) {
    rn_libtf_write_raw(out, text, strlen(text));
}

/* A tensor that is being printed. Its elements have been converted to 64 bits. */
typedef struct printer {
    rn_libtf_writer *out;
    const rn_tensor *tensor;
    bool is_double;
    int64_t at_each_end;
} printer;

/* The short form is used where it reads back as the same number. */
static void write_real(const printer *p, double x) {
    char text[32];
    snprintf(text, sizeof text, "%.*g", p->is_double ? 15 : 6, x);
    if (p->is_double ? strtod(text, NULL) != x : strtof(text, NULL) != (float)x)
        snprintf(text, sizeof text, "%.*g", p->is_double ? 17 : 9, x);
    write_text(p->out, text);
}

static void write_element(const printer *p, int64_t index) {
    const void *data = rn_tensor_data(p->tensor);
    char text[32] = "";
    if (rn_tensor_dtype(p->tensor) == RN_F64)
        write_real(p, ((const double *)data)[index]);
    else if (rn_tensor_dtype(p->tensor) == RN_U64)
        snprintf(text, sizeof text, "%" PRIu64, ((const uint64_t *)data)[index]);
    else
        snprintf(text, sizeof text, "%" PRId64, ((const int64_t *)data)[index]);
    write_text(p->out, text);
}

static void write_separator(const printer *p, int axis) {
    int inner_axes = rn_tensor_rank(p->tensor) - 1 - axis;
    for (int i = 0; i < inner_axes; i++)
        write_text(p->out, "\n");
    for (int i = 0; i <= (inner_axes ? axis : 0); i++)
        write_text(p->out, " ");
}

/* `index` counts the slices that the axes before this one select. */
static void write_slice(const printer *p, int axis, int64_t index) {
    if (axis == rn_tensor_rank(p->tensor)) {
        write_element(p, index);
        return;
    }
    int64_t size = rn_tensor_dims(p->tensor)[axis];
    write_text(p->out, "[");
    for (int64_t i = 0; i < size; i++) {
        bool skips = i == p->at_each_end && size - i > p->at_each_end;
        if (i || skips)
            write_separator(p, axis);
        if (skips) {
            write_text(p->out, "...");
            i = size - p->at_each_end - 1;
        } else {
            write_slice(p, axis + 1, index * size + i);
        }
    }
    write_text(p->out, "]");
}

static bool write_tensor(rn_libtf_writer *out, const TF_Tensor *tensor, int64_t at_each_end,
                         TF_Status *status) {
    const rn_tensor *given = rn_libtf_tensor_to_feed(tensor, "StringFormat", status);
    rn_dtype dtype = rn_tensor_dtype(given);
    bool is_float = dtype == RN_F16 || dtype == RN_BF16 || dtype == RN_F32 || dtype == RN_F64;
    rn_dtype widest = dtype == RN_U64 ? RN_U64 : RN_I64;
    rn_tensor *wide = NULL;
    if (!given ||
        !rn_libtf_check(status, rn_tensor_convert(given, is_float ? RN_F64 : widest, &wide)))
        return false;
    write_slice(&(printer){out, wide, dtype == RN_F64, rn_tensor_count(wide) ? at_each_end : 0}, 0,
                0);
    rn_tensor_free(wide);
    return true;
}

static bool fill_in(rn_libtf_writer *out, const rn_libtf_format *format, TF_Tensor *const *inputs,
                    size_t count, TF_Status *status) {
    const rn_libtf_reader pattern = format->pattern, placeholder = format->placeholder;
    size_t used = 0;
    for (size_t at = 0; at < pattern.size;) {
        if (!placeholder.size || placeholder.size > pattern.size - at ||
            memcmp(pattern.at + at, placeholder.at, placeholder.size) != 0) {
            rn_libtf_write_raw(out, pattern.at + at++, 1);
            continue;
        }
        if (used < count && !write_tensor(out, inputs[used], format->at_each_end, status))
            return false;
        used++;
        at += placeholder.size;
    }
    return used == count ||
           rn_libtf_fail(status, TF_INVALID_ARGUMENT,
                         "StringFormat has %zu placeholders and %zu inputs", used, count);
}

/* The characters follow the one element, which is a view of them. */
static TF_Tensor *string_tensor(const rn_libtf_writer *text) {
    TF_Tensor *tensor = text->is_out_of_memory ? NULL
                                               : TF_AllocateTensor(TF_STRING, NULL, 0,
                                                                   sizeof(TF_TString) + text->size);
    if (!tensor)
        return NULL;
    TF_TString *element = tensor->data;
    tensor->length = sizeof *element;
    TF_StringInit(element);
    TF_StringAssignView(element, memcpy(element + 1, text->bytes, text->size), text->size - 1);
    return tensor;
}

TF_Tensor *rn_libtf_string_format(const rn_libtf_format *format, TF_Tensor *const *inputs,
                                  size_t count, TF_Status *status) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain) {
        rn_libtf_out_of_memory(status);
        return NULL;
    }
    locale_t hosts = uselocale(plain);
    rn_libtf_writer text = {0};
    TF_Tensor *result = NULL;
    if (fill_in(&text, format, inputs, count, status)) {
        rn_libtf_write_raw(&text, "", 1);
        result = string_tensor(&text);
        if (result)
            TF_SetStatus(status, TF_OK, NULL);
        else
            rn_libtf_out_of_memory(status);
    }
    free(text.bytes);
    freelocale(uselocale(hosts));
    return result;
}
