/* Which write of a variable each node sees.
 *
 * A function runs whole, and TensorFlow's control inputs put its reads and writes in program order,
 * so there a node sees the write that was built last. Of the main graph a run takes only what its
 * fetches need, so there a node sees only the writes that it depends on: a reaching-definitions
 * analysis, in which a node that adds nothing shares its input's set. */
#include "formats/graphdef/resources/resources.h"
#include "ops/formula.h"

static rn_status make_latest(rn_tf_importer *importer, const rn_tf_write *write) {
    rn_tf_resource *variable = write->variable;
    if (!variable->latest)
        RN_TRY(RN_PUSH(importer->written, variable));
    if (!variable->latest || variable->latest->order < write->order)
        variable->latest = write;
    return RN_OK;
}

void rn_tf_record_write(rn_tf_instance *instance, rn_tf_resource *variable, const rn_value *value) {
    rn_tf_write *write = rn_tf_allocate(instance, 1, sizeof *write);
    if (!write)
        return;
    *write = (rn_tf_write){variable, value, ++instance->importer->write_count};
    rn_builder_check(instance->b, make_latest(instance->importer, write));
}

void rn_tf_forget_writes(rn_tf_importer *importer) {
    while (importer->written.count)
        importer->written.items[--importer->written.count]->latest = NULL;
}

/* ---- The main graph ---- */

static rn_status recall(rn_tf_importer *importer, const rn_tf_history *history) {
    RN_TRY(rn_tf_charge_work(&importer->file, history->count / 64));
    for (size_t i = 0; i < history->count; i++)
        RN_TRY(make_latest(importer, history->writes[i]));
    if (!importer->recalled || importer->recalled->count < history->count)
        importer->recalled = history;
    return RN_OK;
}

void rn_tf_recall_writes(rn_tf_instance *instance, rn_tf_nodes step) {
    rn_tf_importer *importer = instance->importer;
    rn_tf_forget_writes(importer);
    importer->recalled = NULL;
    for (size_t i = 0; importer->write_count && i < step.count; i++) {
        const rn_tf_node *node = step.items[i];
        for (int k = 0; k < node->input_count; k++) {
            const rn_tf_history *history = node->inputs[k].node->history;
            if (history && history != importer->recalled && !rn_tf_fed_value(node->inputs[k]))
                rn_tf_reject(instance, node, recall(importer, history));
        }
    }
}

/* A variable is listed again if a conditional's end undid its first write. */
static const rn_tf_history *current_history(rn_tf_instance *instance) {
    rn_tf_importer *importer = instance->importer;
    const rn_tf_history *recalled = importer->recalled;
    size_t count = importer->written.count, same = 0;
    while (recalled && same < recalled->count &&
           recalled->writes[same]->variable->latest == recalled->writes[same])
        same++;
    if (same == count)
        return recalled;
    rn_tf_history *history =
        rn_tf_allocate(instance, 1, sizeof *history + count * sizeof(const rn_tf_write *));
    for (size_t i = 0; history && i < count; i++)
        if (importer->written.items[i]->latest)
            history->writes[history->count++] = importer->written.items[i]->latest;
    return history;
}

void rn_tf_remember_writes(rn_tf_instance *instance, rn_tf_nodes step) {
    const rn_tf_history *history = current_history(instance);
    for (size_t i = 0; i < step.count; i++)
        step.items[i]->history = history;
}

void rn_tf_await_writes(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    rn_value_list writes = {0};
    for (size_t i = 0; c->earlier_writes < importer->write_count && i < importer->written.count;
         i++) {
        const rn_tf_write *write = importer->written.items[i]->latest;
        if (write && write->order > c->earlier_writes)
            rn_builder_check(c->b, RN_PUSH(writes, write->value));
    }
    rn_tf_depend_on(c->instance, (rn_values){writes.items, (int)writes.count}, c->outputs.items,
                    c->outputs.count);
    rn_free(writes.items);
}

/* ---- Conditionals and loops ---- */

rn_tf_carried rn_tf_carry(rn_tf_call *c) {
    rn_tf_importer *importer = c->instance->importer;
    size_t room = 0;
    for (int i = 0; i < c->node->data_count; i++)
        room += rn_tf_may_assign(c->node, i);
    rn_tf_carried carried = {.variables =
                                 rn_tf_allocate(c->instance, room, sizeof(rn_tf_resource *)),
                             .before = rn_tf_allocate(c->instance, room, sizeof(rn_tf_resource)),
                             .values = rn_tf_allocate(c->instance, room, sizeof(const rn_value *))};
    for (int i = 0; !c->b->status && i < c->node->data_count; i++) {
        rn_tf_resource *r = rn_tf_resource_of(importer, rn_tf_handle(c, i));
        if (!r || !rn_tf_may_assign(c->node, i) || !(r->variable || importer->is_initializing))
            continue;
        carried.values[carried.count] = rn_tf_read_to_update(c, r);
        carried.before[carried.count] = *r;
        carried.variables[carried.count++] = r;
    }
    return carried;
}

void rn_tf_carry_in(rn_tf_call *c, rn_tf_carried carried, const rn_value *const *values,
                    bool may_assign) {
    for (int i = 0; i < carried.count; i++) {
        rn_tf_record_write(c->instance, carried.variables[i], values[i]);
        carried.variables[i]->region = may_assign ? c->instance->importer->graph->region : NULL;
    }
}

void rn_tf_carry_out(rn_tf_carried carried, const rn_value **out) {
    for (int i = 0; i < carried.count; i++)
        out[i] = carried.variables[i]->latest ? carried.variables[i]->latest->value : NULL;
}

void rn_tf_assign_carried(rn_tf_call *c, rn_tf_carried carried, const rn_value *const *results) {
    for (int i = carried.count; i--;) {
        carried.variables[i]->latest = carried.before[i].latest;
        carried.variables[i]->region = carried.before[i].region;
    }
    for (int i = 0; !c->b->status && i < carried.count; i++)
        rn_tf_assign(c, carried.variables[i], &rn_op_assign, results[i]);
}
