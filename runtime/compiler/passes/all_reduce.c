/* Gradient bucketing, as in PyTorch's DistributedDataParallel: each all-reduce has a fixed cost, so
 * many gradients are joined into one. */
#include "runtime/compiler/passes/all_reduce.h"

#include "ops/emit.h"
#include "ops/formula.h"
#include "ops/view.h"

enum { BUCKET_ELEMENTS = 8 << 20 };

typedef struct bucketing {
    rn_builder *b;
    const rn_value *const *values;
    const rn_value **means; /* NULL where that is still to come */
    int count;

    int *members; /* of the bucket being made */
    const rn_value **pieces;
    int member_count;
} bucketing;

/* All but f64 is summed as f32. A value is never split, so the first may overfill the bucket. */
static void fill_bucket(bucketing *k, int first) {
    bool is_wide = k->values[first]->dtype == RN_F64;
    int64_t filled = 0;
    k->member_count = 0;
    for (int i = first; i < k->count; i++) {
        const rn_value *value = k->values[i];
        rn_shape flat = {1, {rn_shape_count(&value->shape)}};
        if (k->means[i] || !flat.dims[0] || (value->dtype == RN_F64) != is_wide)
            continue;
        filled += flat.dims[0];
        if (i > first && filled > BUCKET_ELEMENTS)
            break;
        k->pieces[k->member_count] = rn_alias(k->b, rn_widen(k->b, value), &flat);
        k->members[k->member_count++] = i;
    }
}

static void empty_bucket(bucketing *k, const rn_value *bucket) {
    int64_t offset = 0;
    for (int i = 0; i < k->member_count; i++) {
        const rn_value *value = k->values[k->members[i]];
        rn_view view = rn_view_dense(&value->shape);
        view.offset = offset;
        offset += rn_shape_count(&value->shape);
        k->means[k->members[i]] =
            rn_cast(k->b, rn_emit_move(k->b, bucket, &view, &value->shape), value->dtype);
    }
}

rn_status rn_all_reduce_in_buckets(rn_builder *b, rn_reduce_bucket *all_reduce,
                                   const rn_value *const *values, int count, const rn_value **out) {
    bucketing k = {.b = b,
                   .values = values,
                   .means = out,
                   .count = count,
                   .members = RN_NEW(b->arena, int, count),
                   .pieces = RN_NEW(b->arena, const rn_value *, count)};
    if (!k.members || !k.pieces)
        return RN_OUT_OF_MEMORY;
    for (int i = 0; i < count; i++)
        out[i] = NULL;
    for (int i = 0; i < count && !b->status; i++) {
        bool is_empty = !rn_shape_count(&values[i]->shape);
        if (is_empty)
            out[i] = values[i];
        if (is_empty || out[i])
            continue;
        fill_bucket(&k, i);
        const rn_value *bucket = RN_CALL(b, concat, RN_VALS(k.pieces, k.member_count), RN_INT(0));
        RN_TRY(b->status);
        RN_TRY(all_reduce(b, bucket, &bucket));
        empty_bucket(&k, bucket);
    }
    return b->status;
}
