/* Writes names, strings and numbers so that the language reads them back unchanged. */
#include "formats/export/export.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

void rn_write(rn_export *e, const char *text) {
    rn_text_append(&e->text, text, strlen(text));
}

/* The length of the character at `text`, or 0 for a control character or invalid UTF-8. */
static size_t printable_length(const char *text) {
    uint32_t code = 0;
    size_t length = rn_utf8_read(text, &code);
    return code < ' ' || (code >= 0x7f && code < 0xa0) ? 0 : length;
}

bool rn_is_printable(const char *text) {
    for (size_t length; (length = printable_length(text));)
        text += length;
    return !*text;
}

void rn_write_name(rn_export *e, const char *name) {
    const char *quote = rn_is_plain_name(name) ? "" : "`";
    rn_write(e, quote);
    for (size_t length; *name; name += RN_MAX(length, 1)) {
        length = *name == '`' || *name == '\\' ? 0 : printable_length(name);
        if (length)
            rn_text_append(&e->text, name, length);
        else
            rn_text_printf(&e->text, "\\%02x", (unsigned char)*name);
    }
    rn_write(e, quote);
}

/* A character that is not printable becomes a space. Only the message of a check can hold one. */
void rn_write_string(rn_export *e, const char *string) {
    rn_write(e, "\"");
    for (size_t length; *string; string += RN_MAX(length, 1)) {
        length = printable_length(string);
        if (*string == '"' || *string == '\\')
            rn_write(e, "\\");
        rn_text_append(&e->text, length ? string : " ", RN_MAX(length, 1));
    }
    rn_write(e, "\"");
}

/* A value that is named f32 would hide the dtype, which is then written as a string. */
void rn_write_dtype(rn_export *e, rn_dtype dtype) {
    const char *name = rn_dtype_name(dtype);
    if (rn_names_get(&e->graph->names, name))
        rn_write_string(e, name);
    else
        rn_write(e, name);
}

/* The double with the fewest digits that rounds to `number` in that dtype. */
static double shortest(double number, rn_dtype dtype) {
    return isfinite(number) ? strtod(rn_shortest_decimal(number, dtype).text, NULL) : number;
}

void rn_write_number(rn_export *e, rn_scalar number, rn_dtype dtype) {
    if (dtype == RN_BOOL) {
        rn_write(e, number.u ? "true" : "false");
    } else if (rn_dtype_in(dtype, RN_FLOATS)) {
        rn_label digits = rn_number_label(shortest(number.f, dtype));
        rn_text_printf(&e->text, "%s%s", digits.text, strpbrk(digits.text, ".en") ? "" : ".0");
    } else if (rn_dtype_in(dtype, RN_SIGNED)) {
        rn_text_printf(&e->text, "%" PRId64, number.i);
    } else {
        rn_text_printf(&e->text, "%" PRIu64, number.u);
    }
}

static void write_elements(rn_export *e, const rn_value *constant, int axis, int64_t *index) {
    if (axis == constant->shape.rank) {
        rn_scalar number = rn_scalar_load(constant->dtype, constant->data, (*index)++);
        rn_write_number(e, number, constant->dtype);
        return;
    }
    rn_write(e, "[");
    for (int64_t i = 0; i < constant->shape.dims[axis]; i++) {
        rn_write(e, i ? ", " : "");
        write_elements(e, constant, axis + 1, index);
    }
    rn_write(e, "]");
}

void rn_write_literal(rn_export *e, const rn_value *constant, bool says_dtype) {
    rn_write(e, says_dtype ? "constant(" : "");
    write_elements(e, constant, 0, &(int64_t){0});
    if (!says_dtype)
        return;
    rn_write(e, ", ");
    rn_write_dtype(e, constant->dtype);
    rn_write(e, ")");
}

bool rn_literal_shows_dtype(const rn_value *constant) {
    return rn_shape_count(&constant->shape) &&
           rn_dtype_in(constant->dtype, RN_ONLY(RN_F32) | RN_ONLY(RN_I32) | RN_BOOLS);
}
