/* The reference attention kernel: one query at a time, with its scores computed again as they are
 * needed, so that it stores none. */
#include <math.h>

#include "ops/reference/families.h"

enum { QUERY, KEY, VALUE, MASK };

/* How many elements of a result are summed in one pass over the keys. */
enum { BLOCK = 64 };

/* One query of one head. */
typedef struct row {
    const rn_kernel_desc *desc;
    void *const *operands;
    int64_t heads[MASK + 1]; /* where its head starts in each input */
    int64_t query;
} row;

static rn_scalar element(const row *r, int input, int64_t token, int64_t column) {
    const int64_t *strides = r->desc->views[input].strides + r->desc->attention.batch.rank + 1;
    return rn_operand_load(r->desc, r->operands, input,
                           r->heads[input] + token * strides[0] + column * strides[1]);
}

/* Gives false if the query does not see the key. */
static bool find_score(const row *r, int64_t key, double *out) {
    const rn_attention_desc *attention = &r->desc->attention;
    if (attention->causal && key > r->query + attention->keys - attention->queries)
        return false;
    double bias = 0, product = 0;
    if (r->desc->input_count > MASK) {
        rn_scalar mask = element(r, MASK, r->query, key);
        if (r->desc->operands[MASK].dtype != RN_BOOL)
            bias = mask.f;
        else if (!mask.u)
            return false;
    }
    if (isinf(bias) && bias < 0)
        return false;
    for (int64_t i = 0; i < attention->size; i++)
        product += element(r, QUERY, r->query, i).f * element(r, KEY, key, i).f;
    *out = product * attention->scale + bias;
    return true;
}

/* Gives false if the query sees no key. */
static bool find_largest_score(const row *r, double *out) {
    bool sees_any = false;
    *out = -INFINITY;
    for (int64_t key = 0; key < r->desc->attention.keys; key++) {
        double score;
        if (!find_score(r, key, &score))
            continue;
        sees_any = true;
        *out = fmax(*out, score);
    }
    return sees_any;
}

/* Stores the row's result from element `first` of the output on. */
static void attend(const row *r, int64_t first) {
    const rn_attention_desc *attention = &r->desc->attention;
    double largest;
    bool sees_any = find_largest_score(r, &largest);
    for (int64_t column = 0; column < attention->value_size; column += BLOCK) {
        int64_t width = RN_MIN(attention->value_size - column, BLOCK);
        double sums[BLOCK] = {0}, total = 0;
        for (int64_t key = 0; key < attention->keys; key++) {
            double score;
            double weight = find_score(r, key, &score) ? exp(score - largest) : 0;
            total += weight;
            for (int64_t i = 0; i < width; i++)
                sums[i] += weight * element(r, VALUE, key, column + i).f;
        }
        for (int64_t i = 0; i < width; i++)
            rn_output_store(r->desc, r->operands, 0, first + column + i,
                            (rn_scalar){.f = sees_any ? sums[i] / total : 0});
    }
}

rn_status rn_reference_attention(const rn_kernel_desc *desc, void *const *operands) {
    const rn_attention_desc *attention = &desc->attention;
    int head_axis = attention->batch.rank;
    rn_shape heads = attention->batch;
    heads.dims[heads.rank++] = attention->heads;
    row r = {.desc = desc, .operands = operands};
    int64_t point[RN_MAX_RANK] = {0}, stored = 0;
    do {
        int64_t key_head = point[head_axis] / (attention->heads / attention->key_heads);
        for (int i = 0; i < desc->input_count; i++) {
            const rn_view *view = &desc->views[i];
            int64_t head = i == KEY || i == VALUE ? key_head : point[head_axis];
            r.heads[i] = rn_view_at(view, head_axis, point) + head * view->strides[head_axis];
        }
        for (r.query = 0; r.query < attention->queries; r.query++) {
            attend(&r, stored);
            stored += attention->value_size;
        }
    } while (rn_next_point(&heads, point));
    return RN_OK;
}
