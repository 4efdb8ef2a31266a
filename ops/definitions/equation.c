/* Parses an einsum's equation, and matches its subscripts to the shapes of the tensors. */
#include "ops/definitions/equation.h"

#include <string.h>

#include "ops/rules.h"

static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

/* The subscripts of one tensor, as they are written. */
typedef struct term {
    rn_subscripts named;
    int ellipsis; /* the number of letters before the "...", or negative if there is none */
} term;

static bool skip(const char **at, const char *word) {
    *at += strspn(*at, " ");
    size_t length = strlen(word);
    if (strncmp(*at, word, length) != 0)
        return false;
    *at += length;
    return true;
}

static rn_status refuse_rank(void) {
    return rn_fail(RN_LIMIT_EXCEEDED, "a term of the equation is past the limit of %d axes",
                   RN_MAX_RANK);
}

static rn_status read_term(const char **at, term *out) {
    *out = (term){.ellipsis = -1};
    for (;;) {
        if (skip(at, "...")) {
            if (out->ellipsis >= 0)
                return rn_refuse("a term of the equation has two ellipses");
            out->ellipsis = out->named.rank;
            continue;
        }
        const char *letter = **at ? strchr(letters, **at) : NULL;
        if (!letter)
            return RN_OK;
        if (out->named.rank == RN_MAX_RANK)
            return refuse_rank();
        out->named.labels[out->named.rank++] = (uint8_t)(letter - letters);
        ++*at;
    }
}

/* Expands the ellipsis into labels for `spare` axes. It takes the last labels, so that ellipses of
 * different lengths line up as in broadcasting. */
static rn_status spell_out(const term *t, int spare, rn_subscripts *out) {
    *out = t->named;
    if (t->ellipsis < 0)
        return RN_OK;
    if (t->named.rank + spare > RN_MAX_RANK)
        return refuse_rank();
    out->rank += spare;
    for (int axis = t->ellipsis; axis < out->rank; axis++) {
        int left = t->ellipsis + spare - axis;
        out->labels[axis] = left > 0 ? (uint8_t)(RN_LABELS - left) : t->named.labels[axis - spare];
    }
    return RN_OK;
}

static rn_status merge_size(int64_t *sizes, int label, int64_t dim) {
    rn_shape both = {1, {sizes[label]}};
    if (rn_shape_broadcast(&both, &(rn_shape){1, {dim}})) {
        rn_label name = label < RN_LETTERS ? rn_label_printf("'%c'", letters[label])
                                           : (rn_label){"an axis of the ellipsis"};
        return rn_refuse("%s has size %" PRId64 ", and also %" PRId64, name.text, sizes[label],
                         dim);
    }
    sizes[label] = both.dims[0];
    return RN_OK;
}

static rn_status read_input(const char **at, int index, const rn_shape *shape, int *uses,
                            rn_equation *e) {
    term t;
    RN_TRY(read_term(at, &t));
    if (**at && **at != ',' && **at != '-')
        return rn_refuse("the equation may hold only letters, '...', ',' and one '->'");
    int spare = shape->rank - t.named.rank;
    if (spare < 0 || (spare && t.ellipsis < 0))
        return rn_refuse("the equation names %d axes of input %d, which has %d", t.named.rank,
                         index, shape->rank);
    RN_TRY(spell_out(&t, spare, &e->inputs[index]));
    for (int axis = 0; axis < shape->rank; axis++) {
        int label = e->inputs[index].labels[axis];
        uses[label]++;
        RN_TRY(merge_size(e->sizes, label, shape->dims[axis]));
    }
    return RN_OK;
}

/* Without "->", the output is the ellipsis followed by the letters that occur once, in alphabetical
 * order. */
static rn_status imply_output(const int *uses, term *out) {
    *out = (term){.ellipsis = 0};
    for (int label = 0; label < RN_LETTERS; label++) {
        if (uses[label] != 1)
            continue;
        if (out->named.rank == RN_MAX_RANK)
            return refuse_rank();
        out->named.labels[out->named.rank++] = (uint8_t)label;
    }
    return RN_OK;
}

static rn_status read_output(const char *at, int *uses, rn_equation *e) {
    term t;
    RN_TRY(skip(&at, "->") ? read_term(&at, &t) : imply_output(uses, &t));
    if (*at)
        return rn_refuse("the equation must end with '->' and one term, or with its inputs");
    for (int axis = 0; axis < t.named.rank; axis++) {
        int label = t.named.labels[axis];
        if (uses[label] <= 0)
            return rn_refuse("the result's '%c' %s", letters[label],
                             uses[label] ? "comes twice" : "is in no input");
        uses[label] = -1;
    }
    int spare = 0;
    for (int label = RN_LETTERS; label < RN_LABELS; label++)
        spare += uses[label] > 0;
    return spell_out(&t, spare, &e->output);
}

rn_status rn_equation_read(const char *text, rn_values inputs, rn_equation *out) {
    int uses[RN_LABELS] = {0};
    if (inputs.count > RN_MOST_FACTORS)
        return rn_fail(RN_LIMIT_EXCEEDED, "it takes at most %d inputs", RN_MOST_FACTORS);
    for (int label = 0; label < RN_LABELS; label++)
        out->sizes[label] = 1;
    for (int i = 0; i < inputs.count; i++) {
        RN_TRY(read_input(&text, i, &inputs.items[i]->shape, uses, out));
        if (skip(&text, ",") != (i + 1 < inputs.count))
            return rn_refuse("the equation must have a term for each of the %d inputs",
                             inputs.count);
    }
    return read_output(text, uses, out);
}

rn_shape rn_equation_result(const rn_equation *equation) {
    rn_shape shape = {.rank = equation->output.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = equation->sizes[equation->output.labels[axis]];
    return shape;
}
