/* Lookup tables with integer keys. The init op or the checkpoint fills one, after which it is two
 * constants and a lookup is a binary search. A node that would change it later is refused. */
#include <string.h>

#include "formats/graphdef/resources/resources.h"
#include "ops/formula.h"
#include "tensor/dtype.h"

static bool is_mutable(const rn_tf_node *table) {
    return !strncmp(table->op, "Mutable", strlen("Mutable"));
}

static bool is_dense(const rn_tf_node *table) {
    return strstr(table->op, "Dense");
}

static rn_status read_dtypes(const rn_tf_node *table, rn_dtype *out) {
    static const char names[RN_TF_PARTS][12] = {"key_dtype", "value_dtype"};
    for (int part = 0; part < RN_TF_PARTS; part++) {
        rn_message value =
            rn_tf_find_attribute(table->attributes, names[part], strlen(names[part]));
        rn_status status = rn_tf_check_dtype(rn_message_int(value, RN_TF_TYPE), &out[part]);
        RN_TRY(rn_annotate(status, "the %s of the lookup table", part ? "values" : "keys"));
    }
    if (!rn_dtype_in(out[RN_TF_KEYS], RN_INTEGERS))
        return rn_fail(RN_UNSUPPORTED, "the keys of a lookup table must be integers");
    return RN_OK;
}

/* A dense table is saved as its buckets, a row for each. The empty ones have a key that may not be
 * looked up, so they can stay. */
static const rn_value *from_buckets(rn_tf_call *c, const rn_value *rows, int part) {
    rn_term shape = part ? rn_tf_term(c, "value_shape") : RN_NONE;
    if (rows->shape.rank != 2 || shape.count)
        return rows;
    return RN_CALL(c->b, squeeze, RN_VAL(rows), RN_INT(1));
}

/* A mutable table that nothing has filled is empty. */
static void load_contents(rn_tf_call *c, rn_tf_resource *table, const rn_dtype *dtypes) {
    for (int part = 0; part < RN_TF_PARTS; part++) {
        const rn_value *contents = rn_tf_initial(c->instance, table, part);
        if (contents && is_dense(c->node))
            contents = from_buckets(c, contents, part);
        if (!contents && is_mutable(c->node))
            contents = rn_constant_value(c->b, dtypes[part], &(rn_shape){1, {0}}, "");
        if (!contents && !c->b->status)
            c->b->status =
                rn_fail(RN_UNSUPPORTED, "it is a lookup table that nothing in the file fills; a "
                                        "SavedModel keeps its contents, and freezing loses them");
        table->initial[part] = contents;
    }
}

void rn_tf_build_table(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    rn_tf_resource *table = NULL;
    rn_dtype dtypes[RN_TF_PARTS];
    if (!rn_builder_check(c->b, read_dtypes(c->node, dtypes)) ||
        !rn_builder_check(c->b, rn_tf_find_resource(importer, c->node, &table)))
        return;
    table->declaration = c->node;
    if (!importer->is_initializing)
        load_contents(c, table, dtypes);
    rn_tf_give(c, rn_tf_new_handle(importer, table));
}

static rn_tf_resource *table_of(rn_tf_call *c) {
    rn_tf_resource *table = rn_tf_target(c);
    if (table && !table->declaration)
        c->b->status = rn_fail(RN_INVALID_ARGUMENT, "its first input is not a lookup table");
    return c->b->status ? NULL : table;
}

static void fill_table(rn_tf_call *c, rn_tf_resource *table) {
    const rn_value *parts[RN_TF_PARTS] = {0};
    rn_dtype dtypes[RN_TF_PARTS];
    if (!rn_builder_check(c->b, read_dtypes(table->declaration, dtypes)))
        return;
    if (c->instance->importer->graph->region)
        c->b->status = rn_fail(RN_UNSUPPORTED, "it is inside a conditional or a loop");
    else if (strstr(c->node->op, "TextFile"))
        rn_tf_read_vocabulary(c, dtypes, parts);
    for (int part = 0; !c->b->status && part < RN_TF_PARTS; part++)
        table->initial[part] = parts[part] ? parts[part] : rn_tf_input(c, 1 + part);
}

/* In a run there is nothing left to do, since a table that cannot change has been filled. */
void rn_tf_build_table_init(rn_tf_call *c) {
    rn_tf_resource *table = table_of(c);
    if (table && c->instance->importer->is_initializing)
        fill_table(c, table);
    else if (table && is_mutable(table->declaration))
        c->b->status = rn_fail(RN_UNSUPPORTED, "a lookup table cannot change once it is loaded");
    rn_tf_give(c, rn_integer(c->b, RN_BOOL, 1));
}

static const rn_value *part_of(rn_tf_call *c, int part) {
    rn_tf_resource *table = table_of(c);
    const rn_value *contents = table ? rn_tf_initial(c->instance, table, part) : NULL;
    if (!contents && !c->b->status)
        c->b->status = rn_fail(RN_UNSUPPORTED, "it reads a lookup table that is not yet filled");
    return contents;
}

void rn_tf_build_table_find(rn_tf_call *c) {
    const rn_value *keys = part_of(c, RN_TF_KEYS), *values = part_of(c, RN_TF_VALUES);
    const rn_value *x = rn_tf_input(c, 1), *missing = rn_tf_input(c, 2);
    if (c->b->status)
        return;
    if (rn_shape_count(&keys->shape))
        rn_tf_give_term(
            c, rn_eval_def(&c->scope, "find_in_table",
                           RN_TERMS(RN_VAL(keys), RN_VAL(values), RN_VAL(x), RN_VAL(missing))));
    else
        rn_tf_evaluate(c, "broadcast_to(x2, concat([shape(x1), shape(x2)]))");
}

void rn_tf_build_table_size(rn_tf_call *c) {
    const rn_value *keys = part_of(c, RN_TF_KEYS);
    if (keys && is_dense(table_of(c)->declaration))
        c->b->status = rn_fail(RN_UNSUPPORTED, "runnel cannot count the entries of a dense table");
    else if (keys)
        rn_tf_give_term(c, rn_eval_def(&c->scope, "distinct_count", RN_TERMS(RN_VAL(keys))));
}
