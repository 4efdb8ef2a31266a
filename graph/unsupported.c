/* Collects the stand-ins that something needs, to report them in one error. */
#include "graph/unsupported.h"

#include <string.h>

#include "ops/table.h"

enum { OP, NODE, REASON }; /* the parameters of rn_op_unsupported */
enum { MAX_LISTED = 40 };

static const char *text_of(const rn_node *node, int param) {
    return node->call.args[param].string;
}

const char *rn_value_unsupported(const rn_value *value) {
    const rn_node *node = value ? rn_port_of(value)->node : NULL;
    return node && node->call.op == &rn_op_unsupported ? text_of(node, OP) : NULL;
}

void rn_unsupported_note(rn_unsupported *found, const rn_node *node) {
    if (node->kind != RN_NODE_OP || node->call.op != &rn_op_unsupported)
        return;
    for (size_t i = 0; i < found->examples.count; i++)
        if (!strcmp(text_of(found->examples.items[i], OP), text_of(node, OP)))
            return;
    if (found->examples.count == MAX_LISTED)
        found->unlisted++;
    else if (!found->status)
        found->status = RN_PUSH(found->examples, node);
}

/* The types come first, so that long names and reasons cannot crowd one out of the message. */
static void describe(const rn_unsupported *found, rn_text *text) {
    size_t count = found->examples.count;
    rn_text_printf(text, "this needs %s that runnel cannot run: ", count > 1 ? "ops" : "an op");
    for (size_t i = 0; i < count; i++)
        rn_text_printf(text, "%s%.60s", i ? ", " : "", text_of(found->examples.items[i], OP));
    if (found->unlisted)
        rn_text_printf(text, ", and %zu more nodes", found->unlisted);
    for (size_t i = 0; i < count; i++) {
        const rn_node *node = found->examples.items[i];
        const char *reason = text_of(node, REASON);
        rn_text_printf(text, "\n  %.60s, at the node '%.200s': %s", text_of(node, OP),
                       text_of(node, NODE), *reason ? reason : "not supported");
    }
    rn_text_printf(text, "\nA value that is fed needs nothing that comes before it.");
}

rn_status rn_unsupported_finish(rn_unsupported *found) {
    rn_status status = found->status;
    if (!status && found->examples.count) {
        rn_text text = {0};
        describe(found, &text);
        status = rn_text_status(&text);
        if (!status)
            status = rn_fail(RN_UNSUPPORTED, "%s", rn_text_chars(&text));
        rn_text_release(&text);
    }
    rn_free(found->examples.items);
    *found = (rn_unsupported){0};
    return status;
}
