/* Inspects terms, which are arguments as they are written, and converts literals to tensors. */
#include "ops/term.h"

bool rn_term_is_list(const rn_term *term) {
    return term->kind == RN_TERM_LIST || term->kind == RN_TERM_INTS || term->kind == RN_TERM_VALUES;
}

rn_term rn_term_item(const rn_term *list, size_t index) {
    if (list->kind == RN_TERM_INTS)
        return RN_INT(list->ints[index]);
    return list->kind == RN_TERM_VALUES ? RN_VAL(list->values[index]) : list->items[index];
}

static const struct {
    const char *description;
    rn_dtype number_dtype;
} kinds[] = {
    [RN_TERM_NONE] = {"none", RN_NO_DTYPE},
    [RN_TERM_VALUE] = {"a tensor", RN_NO_DTYPE},
    [RN_TERM_FLAG] = {"true or false", RN_BOOL},
    [RN_TERM_INT] = {"an integer", RN_I64},
    [RN_TERM_BIG_INT] = {"an integer past i64", RN_U64},
    [RN_TERM_REAL] = {"a float", RN_F64},
    [RN_TERM_DTYPE] = {"a dtype", RN_NO_DTYPE},
    [RN_TERM_STRING] = {"a string", RN_NO_DTYPE},
    [RN_TERM_LIST] = {"a list", RN_NO_DTYPE},
    [RN_TERM_INTS] = {"a list", RN_NO_DTYPE},
    [RN_TERM_VALUES] = {"a list", RN_NO_DTYPE},
};

const char *rn_term_description(const rn_term *term) {
    return kinds[term->kind].description;
}

const rn_value *rn_term_first_value(const rn_term *term) {
    if (!rn_term_is_list(term))
        return term->kind == RN_TERM_VALUE ? term->value : NULL;
    for (size_t i = 0; i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        const rn_value *value = rn_term_first_value(&item);
        if (value)
            return value;
    }
    return NULL;
}

/* A literal takes the first of these dtypes that can hold all of its numbers. */
static const rn_dtype promotion_order[] = {RN_BOOL, RN_I32, RN_I64, RN_U64, RN_F32};

static size_t promotion_index(const rn_term *term) {
    size_t position = 0;
    if (rn_term_is_list(term)) {
        for (size_t i = 0; i < term->count; i++) {
            rn_term item = rn_term_item(term, i);
            size_t item_step = promotion_index(&item);
            position = RN_MAX(position, item_step);
        }
        return term->count ? position : RN_COUNT(promotion_order) - 1;
    }
    rn_dtype dtype = kinds[term->kind].number_dtype;
    if (dtype == RN_I64 && rn_scalar_fits(term->number, RN_I64, RN_I32))
        dtype = RN_I32;
    while (position + 1 < RN_COUNT(promotion_order) && promotion_order[position] != dtype)
        position++;
    return position;
}

rn_dtype rn_literal_dtype(const rn_term *literal) {
    return promotion_order[promotion_index(literal)];
}

static rn_status store_number(const rn_term *term, rn_tensor *tensor, int64_t index) {
    rn_dtype from = kinds[term->kind].number_dtype, to = tensor->dtype;
    if (!from)
        return rn_fail(RN_INVALID_ARGUMENT, "expected a number, not %s", rn_term_description(term));
    if (!rn_scalar_fits(term->number, from, to))
        return rn_fail(RN_INVALID_ARGUMENT, "%s cannot hold the literal %s", rn_dtype_name(to),
                       rn_scalar_label(term->number, from).text);
    rn_scalar_store(to, tensor->data, index, rn_scalar_cast(term->number, from, to));
    return RN_OK;
}

static rn_status check_rows(const rn_term *term, const rn_shape *shape, int axis) {
    if (rn_term_is_list(term) != (axis < shape->rank))
        return rn_fail(RN_INVALID_ARGUMENT, "the literal is ragged: it mixes numbers and lists");
    if (axis == shape->rank)
        return RN_OK;
    if ((int64_t)term->count != shape->dims[axis])
        return rn_fail(RN_INVALID_ARGUMENT, "the literal is ragged: it has rows of %lld and of %zu",
                       (long long)shape->dims[axis], term->count);
    for (size_t i = 0; i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        RN_TRY(check_rows(&item, shape, axis + 1));
    }
    return RN_OK;
}

static rn_status store_items(const rn_term *term, rn_tensor *tensor, int64_t *index) {
    if (!rn_term_is_list(term))
        return store_number(term, tensor, (*index)++);
    for (size_t i = 0; i < term->count; i++) {
        rn_term item = rn_term_item(term, i);
        RN_TRY(store_items(&item, tensor, index));
    }
    return RN_OK;
}

rn_status rn_literal_to_tensor(const rn_term *literal, rn_dtype dtype, rn_tensor **out) {
    rn_shape shape = {0};
    for (rn_term row = *literal; rn_term_is_list(&row); row = rn_term_item(&row, 0)) {
        if (shape.rank == RN_MAX_RANK)
            return rn_fail(RN_LIMIT_EXCEEDED, "the literal is past the rank limit of %d",
                           RN_MAX_RANK);
        shape.dims[shape.rank++] = (int64_t)row.count;
        if (!row.count)
            break;
    }
    /* The rows are checked before allocating, because the first rows of a ragged list may imply a
     * far larger shape than it holds. */
    RN_TRY(check_rows(literal, &shape, 0));
    if (!dtype)
        dtype = rn_literal_dtype(literal);
    RN_TRY(rn_shape_make(dtype, shape.rank, shape.dims, &(rn_shape){0}));
    rn_tensor *tensor;
    RN_TRY(rn_tensor_alloc(dtype, &shape, &tensor));
    rn_status status = store_items(literal, tensor, &(int64_t){0});
    if (status)
        rn_tensor_free(tensor);
    else
        *out = tensor;
    return status;
}
