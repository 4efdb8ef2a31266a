/* The reference attention kernel: one query at a time, with its scores computed again as they are
 * needed, so that it stores none. */
#include <math.h>

#include "ops/attention.h"
#include "ops/reference/families.h"

/* How many elements of a result are summed in one pass over the keys. */
enum { BLOCK = 256 };

/* One query of one head. */
typedef struct row {
    const rn_kernel_desc *desc;
    void *const *operands;
    const rn_head_matrix *matrices;
    int64_t starts[RN_MAX_ATTENTION_OPERANDS]; /* of its head, in each operand */
    int64_t query;
} row;

/* A row of one of the head's matrices. */
typedef struct line {
    int operand;
    int64_t start, step;
} line;

static line line_of(const row *r, int operand, int64_t token) {
    if (token >= r->matrices[operand].rows) {
        token -= r->matrices[operand].rows;
        operand += rn_attention_masks_end(r->desc) - RN_KEYS;
    }
    const rn_head_matrix *matrix = &r->matrices[operand];
    return (line){operand, r->starts[operand] + token * matrix->row_step, matrix->column_step};
}

static rn_scalar element(const row *r, line l, int64_t column) {
    return rn_operand_load(r->desc, r->operands, l.operand, l.start + column * l.step);
}

static bool sees(const row *r, int64_t key) {
    const rn_attention_desc *attention = &r->desc->attention;
    if (attention->causal && key > r->query + attention->keys - attention->queries)
        return false;
    if (attention->literal || rn_attention_masks_end(r->desc) == RN_FIRST_MASK)
        return true;
    rn_scalar mask = element(r, line_of(r, RN_FIRST_MASK, r->query), key);
    return r->desc->operands[RN_FIRST_MASK].dtype == RN_BOOL ? mask.u != 0
                                                             : mask.f != -(double)INFINITY;
}

static double rounded(double x, rn_dtype dtype) {
    return rn_scalar_cast((rn_scalar){.f = x}, RN_F64, dtype).f;
}

static double apply_mask(const row *r, int input, int64_t key, double x) {
    const rn_attention_desc *attention = &r->desc->attention;
    const rn_attention_mask *how = &attention->masks[input - RN_FIRST_MASK];
    rn_dtype dtype = r->desc->operands[input].dtype;
    rn_scalar mask = element(r, line_of(r, input, r->query), key);
    if (dtype == RN_BOOL)
        return (mask.u != 0) != how->inverted ? x : how->fill;
    if (!attention->literal)
        return rounded(x + mask.f, dtype == RN_F64 ? RN_F64 : RN_F32);
    rn_fault none;
    x = rn_reference_opcode(how->combine, dtype, (rn_scalar){.f = x}, mask, &none).f;
    return input < rn_attention_first_weight_mask(r->desc) ? rounded(x, dtype) : x;
}

static double score_of(const row *r, int64_t key) {
    if (!sees(r, key))
        return -INFINITY;
    line query_line = line_of(r, RN_QUERIES, r->query);
    line key_line = line_of(r, RN_KEYS, key);
    double score = 0;
    for (int64_t i = 0; i < r->desc->attention.size; i++)
        score += element(r, query_line, i).f * element(r, key_line, i).f;
    score *= r->desc->attention.scale;
    for (int i = RN_FIRST_MASK; i < rn_attention_first_weight_mask(r->desc); i++)
        score = apply_mask(r, i, key, score);
    return score;
}

static double masked_weight(const row *r, int64_t key, double weight) {
    for (int i = rn_attention_first_weight_mask(r->desc); i < rn_attention_masks_end(r->desc); i++)
        weight = apply_mask(r, i, key, weight);
    return weight;
}

/* For a row whose softmax is NaN: whether any of that is left to reach the result. */
static bool keeps_nan(const row *r) {
    for (int64_t key = 0; key < r->desc->attention.keys; key++)
        if (sees(r, key) && isnan(masked_weight(r, key, NAN)))
            return !r->desc->attention.zeroes_nan;
    return false;
}

static void attend(const row *r) {
    const rn_attention_desc *attention = &r->desc->attention;
    line result = line_of(r, r->desc->input_count, r->query);
    double largest = -INFINITY;
    for (int64_t key = 0; key < attention->keys; key++)
        largest = fmax(largest, score_of(r, key));
    for (int64_t column = 0; column < attention->value_size; column += BLOCK) {
        int64_t width = RN_MIN(attention->value_size - column, BLOCK);
        double sums[BLOCK] = {0};
        double total = 0;
        for (int64_t key = 0; key < attention->keys; key++) {
            double weight = exp(score_of(r, key) - largest);
            total += weight;
            weight = masked_weight(r, key, weight);
            line value = line_of(r, RN_VALUES, key);
            for (int64_t i = 0; i < width; i++)
                sums[i] += weight * element(r, value, column + i).f;
        }
        bool gives_zeros = isnan(total) && !keeps_nan(r);
        for (int64_t i = 0; i < width; i++)
            rn_output_store(r->desc, r->operands, 0, result.start + (column + i) * result.step,
                            (rn_scalar){.f = gives_zeros ? 0 : sums[i] / total});
    }
}

rn_status rn_reference_attention(const rn_kernel_desc *desc, void *const *operands) {
    const rn_attention_layout layout = rn_attention_layout_of(desc);
    const rn_view_set *heads = &layout.heads;
    row r = {.desc = desc, .operands = operands, .matrices = layout.matrices};
    int64_t point[RN_MAX_RANK] = {0};
    do {
        for (int i = 0; i < heads->view_count; i++)
            r.starts[i] = rn_view_at(&heads->views[i], heads->shape.rank, point);
        for (r.query = 0; r.query < desc->attention.queries; r.query++)
            attend(&r);
    } while (rn_next_point(&heads->shape, point));
    return RN_OK;
}
