/* Evaluates x[...] by NumPy's rules: one strided_slice, then a gather or a mask for each index
 * that is a tensor. */
#include "graph/dsl/evaluator.h"

#include "ops/table.h"

/* This is enough to index every axis, add as many new ones, and have an ellipsis. */
enum { MAX_ITEMS = 2 * RN_MAX_RANK + 1 };

typedef enum item_kind { RANGE, POSITION, NEW_AXIS, ELLIPSIS, INDICES, MASK } item_kind;
enum { START, STOP, STEP, BOUND_COUNT };

/* One item of a subscript: what stands between two commas. */
typedef struct item {
    item_kind kind;
    rn_location location;
    rn_term bounds[BOUND_COUNT]; /* a POSITION has only a start */
    const rn_value *tensor;      /* of INDICES or a MASK */
    int width;                   /* how many axes of the sliced tensor it covers; may be unknown */
} item;

/* The arguments of strided_slice. */
typedef struct slice_arguments {
    rn_term bounds[BOUND_COUNT][MAX_ITEMS];
    int64_t open[BOUND_COUNT], kinds[MASK + 1]; /* bit masks of the entries */
    int count;
    bool does_something;
} slice_arguments;

typedef struct subscript {
    rn_location location;
    item items[MAX_ITEMS];
    int count;
    slice_arguments arguments;
} subscript;

/* ---- Reading the items ---- */

static rn_status read_range(rn_evaluator *ev, const rn_expr *slice, item *out) {
    rn_term *bound = out->bounds;
    for (const rn_expr *expr = slice->first; expr; expr = expr->next, bound++) {
        RN_TRY(rn_evaluate_term(ev, expr, bound));
        if (bound->kind == RN_TERM_BIG_INT)
            *bound = RN_INT(INT64_MAX);
        bool is_integer =
            bound->kind == RN_TERM_VALUE
                ? rn_dtype_in(bound->value->dtype, RN_INTEGERS) && bound->value->shape.rank <= 0
                : bound->kind == RN_TERM_INT;
        if (!is_integer && bound->kind != RN_TERM_NONE)
            return rn_refuse_at(ev, expr->location, "each bound of a slice must be one integer");
    }
    if (out->bounds[STEP].kind == RN_TERM_INT && !out->bounds[STEP].number.i)
        return rn_refuse_at(ev, slice->last->location, "the step of a slice cannot be 0");
    return RN_OK;
}

static rn_status read_tensor_index(rn_evaluator *ev, rn_term term, item *out) {
    if (!rn_term_is_list(&term) && term.kind != RN_TERM_VALUE)
        return rn_refuse_at(ev, out->location, "an index cannot be %s", rn_term_description(&term));
    if (rn_term_is_list(&term) && !term.count) { /* an empty list would otherwise be f32 */
        rn_object empty;
        RN_TRY(rn_apply_at(ev, out->location, &rn_op_constant, RN_TERMS(term, RN_TYPE(RN_I32)),
                           &empty));
        term = empty.term;
    }
    RN_TRY(rn_make_tensor(ev, out->location, &term, &out->tensor));
    rn_dtype dtype = out->tensor->dtype;
    if (!rn_dtype_in(dtype, RN_INTEGERS | RN_BOOLS))
        return rn_refuse_at(ev, out->location, "an index is an integer or a bool, not %s",
                            rn_dtype_name(dtype));
    out->kind = dtype == RN_BOOL ? MASK : INDICES;
    if (out->kind == MASK)
        out->width = out->tensor->shape.rank;
    if (out->width > 0)
        return RN_OK;
    return rn_refuse_at(ev, out->location, "a mask needs a known rank of at least 1");
}

static rn_status read_item(rn_evaluator *ev, const rn_expr *expr, item *out) {
    *out = (item){.kind = RANGE, .location = expr->location, .width = 1};
    if (expr->kind == RN_EXPR_SLICE)
        return read_range(ev, expr, out);
    if (expr->kind == RN_EXPR_ELLIPSIS) {
        out->kind = ELLIPSIS;
        return RN_OK;
    }
    rn_term term;
    RN_TRY(rn_evaluate_term(ev, expr, &term));
    if (term.kind == RN_TERM_NONE)
        out->kind = NEW_AXIS;
    else if (term.kind == RN_TERM_INT)
        *out = (item){POSITION, expr->location, {term}, NULL, 0};
    else
        return read_tensor_index(ev, term, out);
    return RN_OK;
}

static rn_status read_items(rn_evaluator *ev, const rn_expr *first, subscript *s) {
    if (first->kind == RN_EXPR_TUPLE && !first->next)
        first = first->first; /* x[(0, 1)] */
    for (const rn_expr *expr = first; expr; expr = expr->next) {
        if (s->count == MAX_ITEMS)
            return rn_refuse_at(ev, expr->location, "too many indices");
        RN_TRY(read_item(ev, expr, &s->items[s->count++]));
    }
    return RN_OK;
}

/* ---- Lists, which stay lists ---- */

static int64_t clamp_bound(const rn_term *bound, int64_t count, bool backwards,
                           int64_t default_value) {
    if (bound->kind == RN_TERM_NONE)
        return default_value;
    int64_t at = bound->number.i < 0 ? bound->number.i + count : bound->number.i;
    return RN_MAX(RN_MIN(at, count - backwards), -(int64_t)backwards);
}

static rn_status slice_list(rn_evaluator *ev, const item *range, rn_term *list) {
    const rn_term *bounds = range->bounds;
    int64_t count = (int64_t)list->count;
    int64_t step = bounds[STEP].kind == RN_TERM_NONE ? 1 : bounds[STEP].number.i;
    bool backwards = step < 0;
    int64_t start = clamp_bound(&bounds[START], count, backwards, backwards ? count - 1 : 0);
    int64_t stop = clamp_bound(&bounds[STOP], count, backwards, backwards ? -1 : count);
    int64_t length = 0;
    if (backwards ? start > stop : start < stop)
        length = (stop - start + (backwards ? 1 : -1)) / step + 1;
    RN_TRY_AT(ev, range->location, rn_evaluator_count_steps(ev, (size_t)length));
    rn_term *items = RN_NEW(&ev->arena, rn_term, length);
    if (!items)
        return RN_OUT_OF_MEMORY;
    for (int64_t i = 0; i < length; i++)
        items[i] = rn_term_item(list, (size_t)(start + i * step));
    *list = RN_ITEMS(items, length);
    return RN_OK;
}

static rn_status pick_from_list(const rn_evaluator *ev, const item *position, rn_term *list) {
    int64_t index = position->bounds[START].number.i, count = (int64_t)list->count;
    if (index < -count || index >= count)
        return rn_refuse_at(ev, position->location, "index %lld is out of range for a list of %lld",
                            (long long)index, (long long)count);
    *list = rn_term_item(list, (size_t)(index < 0 ? index + count : index));
    return RN_OK;
}

/* ---- Tensors ---- */

static bool has_tensor_bound(const item *it) {
    return rn_term_first_value(&RN_ITEMS(it->bounds, BOUND_COUNT)) != NULL;
}

/* Whether it is an index array, which NumPy calls an advanced index. */
static bool is_array(const item *it) {
    return it->tensor && it->tensor->shape.rank != 0;
}

/* Checks the items against the tensor, and gives the ellipsis its width. */
static rn_status fit_items(const rn_evaluator *ev, subscript *s, const rn_value *x) {
    item *ellipsis = NULL;
    int used = 0, arrays = 0;
    for (item *it = s->items; it < s->items + s->count; it++) {
        if (it->kind == ELLIPSIS && ellipsis)
            return rn_refuse_at(ev, it->location, "an index can have only one '...'");
        if (is_array(it) && arrays++)
            return rn_refuse_at(ev, it->location,
                                "only one index can be an array; for several, use gather_nd");
        if (it->kind == ELLIPSIS)
            ellipsis = it;
        else if (it->kind != NEW_AXIS)
            used += RN_MAX(it->width, 1);
    }
    int rank = x->shape.rank;
    if (used > (rank == RN_UNKNOWN ? RN_MAX_RANK : rank))
        return rn_refuse_at(ev, s->location, "too many indices: %d for %s", used,
                            rn_type_label(x->dtype, &x->shape, ev->graph->builder.dim_names).text);
    if (ellipsis)
        ellipsis->width = rank == RN_UNKNOWN ? RN_UNKNOWN : rank - used;
    return RN_OK;
}

static void add_entry(slice_arguments *a, const item *it) {
    int64_t bit = INT64_C(1) << a->count;
    for (int b = 0; b < BOUND_COUNT; b++) {
        bool is_open = it->bounds[b].kind == RN_TERM_NONE;
        a->bounds[b][a->count] = is_open ? RN_INT(b == STEP) : it->bounds[b];
        if (is_open && it->kind != POSITION)
            a->open[b] |= bit;
        if (!is_open || it->kind == NEW_AXIS)
            a->does_something = true;
    }
    a->kinds[it->kind] |= bit;
    a->count++;
}

/* Applies every item but the indices that are tensors, whose axes it keeps whole. */
static rn_status slice(rn_evaluator *ev, subscript *s, rn_object *x) {
    slice_arguments *a = &s->arguments;
    *a = (slice_arguments){.count = 0};
    for (const item *it = s->items; it < s->items + s->count; it++) {
        for (int i = 0; i < (it->kind == MASK ? it->width : 1); i++) {
            if (a->count == MAX_ITEMS)
                return rn_refuse_at(ev, it->location, "too many indices");
            add_entry(a, it);
        }
    }
    /* Where the rank is unknown, only the op can find out that there is a ':' too many. */
    bool checks_rank = a->kinds[RANGE] && x->term.value->shape.rank == RN_UNKNOWN;
    if (!a->does_something && !checks_rank)
        return RN_OK;
    rn_term terms[] = {x->term,
                       RN_ITEMS(a->bounds[START], a->count),
                       RN_ITEMS(a->bounds[STOP], a->count),
                       RN_ITEMS(a->bounds[STEP], a->count),
                       RN_INT(a->open[START]),
                       RN_INT(a->open[STOP]),
                       RN_INT(a->kinds[ELLIPSIS]),
                       RN_INT(a->kinds[NEW_AXIS]),
                       RN_INT(a->kinds[POSITION])};
    return rn_apply_at(ev, s->location, &rn_op_strided_slice, terms, RN_COUNT(terms), x);
}

/* The axis of item `index` once the items before it are applied. After an ellipsis of unknown
 * width, it is counted from the end. */
static rn_status axis_of(const rn_evaluator *ev, const subscript *s, int index, int *out) {
    int before = 0, after = 0;
    for (int i = 0; i < index && before != RN_UNKNOWN; i++)
        before = s->items[i].width == RN_UNKNOWN ? RN_UNKNOWN : before + s->items[i].width;
    *out = before;
    if (before != RN_UNKNOWN)
        return RN_OK;
    bool follows_ellipsis = false;
    for (int i = 0; i < s->count; i++) {
        if (i >= index)
            after += s->items[i].width;
        else if (s->items[i].kind == ELLIPSIS)
            follows_ellipsis = true;
    }
    *out = -after;
    if (follows_ellipsis)
        return RN_OK;
    return rn_refuse_at(ev, s->items[index].location,
                        "this index follows one whose rank is not known");
}

static rn_term keyword(const char *name, rn_term term) {
    term.keyword = name;
    return term;
}

static rn_status select_by_tensor(rn_evaluator *ev, item *it, int axis, rn_object *x) {
    rn_term terms[] = {x->term, RN_VAL(it->tensor), keyword("axis", RN_INT(axis)),
                       keyword("negative_indices", RN_FLAG(true))};
    it->width = it->kind == MASK ? 1 : it->tensor->shape.rank;
    if (it->kind == MASK)
        return rn_apply_at(ev, it->location, &rn_op_boolean_mask, terms, 3, x);
    return rn_apply_at(ev, it->location, &rn_op_gather, terms, RN_COUNT(terms), x);
}

/* In NumPy, integer indices count as arrays once there is an array. If a slice stands between two
 * arrays, the axes of the arrays come first in the result. */
static rn_status move_array_axes(rn_evaluator *ev, const subscript *s, rn_object *x) {
    int array = -1, runs = 0;
    bool in_run = false;
    for (int i = 0; i < s->count; i++) {
        bool picks = s->items[i].tensor || s->items[i].kind == POSITION;
        runs += picks && !in_run;
        in_run = picks;
        if (is_array(&s->items[i]))
            array = i;
    }
    if (array < 0 || runs < 2)
        return RN_OK;
    int axis = 0, rank = x->term.value->shape.rank, width = s->items[array].width;
    RN_TRY(axis_of(ev, s, array, &axis));
    if (axis == 0)
        return RN_OK;
    if (rank == RN_UNKNOWN)
        return rn_refuse_at(ev, s->location,
                            "an array and an integer with a slice between them can only "
                            "index a tensor whose rank is known");
    int64_t order[RN_MAX_RANK];
    for (int i = 0; i < rank; i++)
        order[i] = i < width ? axis + i : i < axis + width ? i - width : i;
    return rn_apply_at(ev, s->location, &rn_op_transpose, RN_TERMS(x->term, RN_INTS(order, rank)),
                       x);
}

static rn_status index_tensor(rn_evaluator *ev, subscript *s, rn_object *x) {
    const rn_value *value = NULL;
    RN_TRY(rn_make_tensor(ev, s->location, &x->term, &value));
    x->term = RN_VAL(value);
    RN_TRY(fit_items(ev, s, value));
    RN_TRY(slice(ev, s, x));
    for (int i = 0; i < s->count; i++) {
        if (!s->items[i].tensor)
            continue;
        int axis = 0;
        RN_TRY(axis_of(ev, s, i, &axis));
        RN_TRY(select_by_tensor(ev, &s->items[i], axis, x));
    }
    return move_array_axes(ev, s, x);
}

static rn_status index_object(rn_evaluator *ev, const rn_expr *expr, subscript *s, rn_object *x) {
    RN_TRY(read_items(ev, expr->first->next, s));
    const item *first = s->items;
    if (s->count == 1 && rn_term_is_list(&x->term)) {
        if (first->kind == POSITION)
            return pick_from_list(ev, first, &x->term);
        if (first->kind == RANGE && !has_tensor_bound(first))
            return slice_list(ev, first, &x->term);
    }
    return index_tensor(ev, s, x);
}

rn_status rn_evaluate_index(rn_evaluator *ev, const rn_expr *expr, rn_object *out) {
    RN_TRY(rn_evaluate_term(ev, expr->first, &out->term));
    /* This is on the heap, because it is large and subscripts nest. */
    subscript *s = rn_alloc(sizeof *s);
    if (!s)
        return rn_out_of_memory();
    s->location = expr->location;
    s->count = 0;
    rn_status status = index_object(ev, expr, s, out);
    rn_free(s);
    return status;
}
