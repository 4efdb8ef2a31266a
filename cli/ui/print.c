/* Printing tensors as NumPy does. */
#include "cli/ui/print.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/decimal.h"

/* These are NumPy's default print options. */
enum { SHORTEN_ABOVE = 1000, EDGE = 3, LINE_WIDTH = 75, PRECISION = 8 };

typedef struct printer {
    const rn_tensor *tensor;
    rn_dtype dtype;
    int rank;
    cli_scalar *shown; /* the elements that are printed, in order */
    size_t count, next;
    bool scientific;
    /* The widths around the point, which all elements have in common. */
    int before, after, exponent_digits;
    int column;
} printer;

static bool is_shortened(const printer *p, int axis) {
    return rn_tensor_count(p->tensor) > SHORTEN_ABOVE && rn_tensor_dims(p->tensor)[axis] > 2 * EDGE;
}

static int64_t shown_along(const printer *p, int axis) {
    return is_shortened(p, axis) ? 2 * EDGE : rn_tensor_dims(p->tensor)[axis];
}

static cli_status gather(printer *p, int axis, int64_t outer) {
    if (axis == p->rank)
        return cli_tensor_read(p->tensor, (size_t)outer, 1, &p->shown[p->count++]);
    int64_t size = rn_tensor_dims(p->tensor)[axis], shown = shown_along(p, axis);
    for (int64_t i = 0; i < shown; i++)
        CLI_TRY(gather(p, axis + 1, outer * size + i + (i < EDGE ? 0 : size - shown)));
    return CLI_DONE;
}

static bool needs_exponents(const printer *p) {
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < p->count; i++) {
        double size = fabs(p->shown[i].f);
        if (size == 0 || !isfinite(size))
            continue;
        least = fmin(least, size);
        most = fmax(most, size);
    }
    return most >= 1e8 || least < rn_round_to_dtype(1e-4, p->dtype) ||
           rn_round_to_dtype(most / least, p->dtype) > 1000;
}

/* Returns the shortest digits, but with all those before the point and at most PRECISION after
 * it. */
static cli_decimal digits_of(const printer *p, double number) {
    cli_decimal decimal = cli_decimal_shortest(number, p->dtype);
    int count = (int)strlen(decimal.digits), whole = 1 + (p->scientific ? 0 : decimal.exponent);
    if (count < whole)
        return cli_decimal_round(number, whole);
    return count > whole + PRECISION ? cli_decimal_round(number, whole + PRECISION) : decimal;
}

static void measure_finite(printer *p, double number) {
    cli_decimal decimal = digits_of(p, number);
    int point = p->scientific ? 0 : decimal.exponent;
    p->before = RN_MAX(p->before, decimal.negative + RN_MAX(point, 0) + 1);
    p->after = RN_MAX(p->after, (int)strlen(decimal.digits) - 1 - point);
    p->exponent_digits = RN_MAX(p->exponent_digits, abs(decimal.exponent) >= 100 ? 3 : 2);
}

/* Returns the width of the point and all that follows it. */
static int tail_width(const printer *p) {
    return 1 + p->after + (p->scientific ? 2 + p->exponent_digits : 0);
}

static void measure_floats(printer *p) {
    p->scientific = needs_exponents(p);
    int longest_name = 0;
    for (size_t i = 0; i < p->count; i++) {
        double number = p->shown[i].f;
        if (isfinite(number))
            measure_finite(p, number);
        else
            longest_name = RN_MAX(longest_name, (int)strlen(cli_nonfinite_name(number)));
    }
    p->before = RN_MAX(p->before, longest_name - tail_width(p));
}

static void measure_integers(printer *p) {
    for (size_t i = 0; i < p->count; i++) {
        int width = (int)strlen(cli_scalar_label(p->shown[i], p->dtype).text);
        p->before = RN_MAX(p->before, width);
    }
}

static rn_label float_word(const printer *p, double number) {
    int width = p->before + tail_width(p);
    if (!isfinite(number))
        return rn_label_printf("%*s", width, cli_nonfinite_name(number));
    cli_decimal decimal = digits_of(p, number);
    if (p->scientific) {
        rn_label full = rn_label_printf("%#.*e", p->after, number);
        char *e = strchr(full.text, 'e');
        int exponent = (int)strtol(e + 1, NULL, 10);
        *e = '\0';
        return rn_label_printf("%*se%+0*d", p->before + 1 + p->after, full.text,
                               p->exponent_digits + 1, exponent);
    }
    rn_label text = cli_decimal_positional(&decimal);
    int indent = p->before - (int)strcspn(text.text, ".");
    return rn_label_printf("%*s%-*s", indent, "", width - indent, text.text);
}

static rn_label word_of(const printer *p, cli_scalar scalar) {
    if (p->dtype == RN_BOOL)
        return rn_label_printf("%*s", p->rank ? 5 : 0, scalar.u ? "True" : "False");
    if (cli_is_float(p->dtype) && p->rank)
        return float_word(p, scalar.f);
    return rn_label_printf("%*s", p->rank ? p->before : 0, cli_scalar_label(scalar, p->dtype).text);
}

/* The padding after a word is deferred, and is dropped if the line breaks there. */
static void print_word(printer *p, const char *word, bool first, int *pending_spaces) {
    int length = (int)strlen(word), visible_length = length;
    while (word[visible_length - 1] == ' ')
        visible_length--;
    if (!first && p->column + 1 + length > LINE_WIDTH - p->rank) {
        putchar('\n');
        *pending_spaces = p->column = p->rank;
    } else if (!first) {
        ++*pending_spaces;
        p->column++;
    }
    printf("%*s%.*s", *pending_spaces, "", visible_length, word);
    *pending_spaces = length - visible_length;
    p->column += length;
}

static void print_row(printer *p) {
    int axis = p->rank - 1, pending_spaces = 0;
    p->column = p->rank;
    for (int64_t i = 0; i < shown_along(p, axis); i++) {
        if (i == EDGE && is_shortened(p, axis))
            print_word(p, "...", false, &pending_spaces);
        print_word(p, word_of(p, p->shown[p->next++]).text, i == 0, &pending_spaces);
    }
    printf("%*s", pending_spaces, "");
}

static void start_line(const printer *p, int axis) {
    for (int i = axis + 1; i < p->rank; i++)
        putchar('\n');
    printf("%*s", axis + 1, "");
}

static void print_axis(printer *p, int axis) {
    putchar('[');
    if (axis == p->rank - 1)
        print_row(p);
    for (int64_t i = 0; axis < p->rank - 1 && i < shown_along(p, axis); i++) {
        if (i)
            start_line(p, axis);
        if (i == EDGE && is_shortened(p, axis)) {
            fputs("...", stdout);
            start_line(p, axis);
        }
        print_axis(p, axis + 1);
    }
    putchar(']');
}

static void print_gathered(printer *p) {
    if (cli_is_float(p->dtype))
        measure_floats(p);
    else
        measure_integers(p);
    if (p->rank)
        print_axis(p, 0);
    else
        fputs(word_of(p, p->shown[0]).text, stdout);
    putchar('\n');
}

cli_status cli_print_tensor(const rn_tensor *tensor) {
    if (!rn_tensor_count(tensor)) {
        puts("[]");
        return CLI_DONE;
    }
    printer p = {
        .tensor = tensor, .dtype = rn_tensor_dtype(tensor), .rank = rn_tensor_rank(tensor)};
    size_t count = 1;
    for (int axis = 0; axis < p.rank; axis++)
        count *= (size_t)shown_along(&p, axis);
    p.shown = cli_alloc(count, sizeof *p.shown);
    cli_status status = gather(&p, 0, 0);
    if (!status)
        print_gathered(&p);
    rn_free(p.shown);
    return status;
}
