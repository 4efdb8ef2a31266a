/* assert and check_numerics. A dry run makes neither check, as its feeds may be made up. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runtime/executor/control_flow/actions.h"

enum { CONDITION, MESSAGE, DATA }; /* check_numerics has the first two as well */
enum { ELEMENTS_SHOWN = 6 };

static rn_label element_label(const rn_slot *slot, int64_t index) {
    rn_dtype dtype = slot->type.dtype;
    rn_scalar element = rn_scalar_load(dtype, slot->contents, index);
    if (dtype == RN_BOOL)
        return rn_label_printf("%s", element.u ? "true" : "false");
    if (rn_dtype_in(dtype, RN_FLOATS))
        return rn_label_printf("%g", element.f);
    if (dtype == RN_U64)
        return rn_label_printf("%" PRIu64, element.u);
    return rn_label_printf("%" PRId64, element.i);
}

static rn_status describe_data(rn_run *run, const rn_action *action, rn_text *text) {
    const rn_arg *data = &action->node->call.args[DATA];
    for (int i = 0; i < data->tensor_count && text->length < RN_MESSAGE_SIZE; i++) {
        rn_slot *slot = &run->slots[action->from[1 + i]];
        RN_TRY(rn_slot_read(run, slot));
        int64_t count = rn_shape_count(&slot->type.shape);
        bool is_list = slot->type.shape.rank > 0;
        rn_text_printf(text, "; %s = %s", data->tensors[i]->name, is_list ? "[" : "");
        for (int64_t at = 0; at < RN_MIN(count, ELEMENTS_SHOWN); at++)
            rn_text_printf(text, "%s%s", at ? ", " : "", element_label(slot, at).text);
        rn_text_printf(text, "%s%s", count > ELEMENTS_SHOWN ? ", ..." : "", is_list ? "]" : "");
    }
    return rn_text_status(text);
}

rn_status rn_perform_assert(rn_run *run, const rn_action *action) {
    rn_slot *condition = rn_action_operand(run, action, CONDITION);
    RN_TRY(rn_slot_read(run, condition));
    size_t count = rn_slot_bytes(condition);
    if (run->request.mode == RN_RUN_DRY || !count || !memchr(condition->contents, 0, count))
        return rn_action_give_scalar(run, action, RN_BOOL, true);
    const char *message = action->node->call.args[MESSAGE].string;
    rn_text text = {0};
    rn_text_printf(&text, "assertion failed%s%s", message && *message ? ": " : "",
                   message ? message : "");
    rn_status status = describe_data(run, action, &text);
    if (!status)
        status = rn_fail(RN_INVALID_ARGUMENT, "%s", rn_text_chars(&text));
    rn_text_release(&text);
    return status;
}

/* The index of the first element that is not finite, or the count. */
static int64_t count_finite(const rn_slot *slot, int64_t count) {
    int64_t at = 0;
    if (slot->type.dtype == RN_F32)
        while (at < count && isfinite(((const float *)slot->contents)[at]))
            at++;
    while (at < count && isfinite(rn_scalar_load(slot->type.dtype, slot->contents, at).f))
        at++;
    return at;
}

rn_status rn_perform_check_numerics(rn_run *run, const rn_action *action) {
    rn_slot *tensor = rn_action_operand(run, action, 0);
    RN_TRY(rn_slot_read(run, tensor));
    int64_t count = rn_shape_count(&tensor->type.shape);
    int64_t at = run->request.mode == RN_RUN_DRY ? count : count_finite(tensor, count);
    if (at < count) {
        bool is_nan = isnan(rn_scalar_load(tensor->type.dtype, tensor->contents, at).f);
        return rn_fail(RN_INVALID_ARGUMENT, "%s: '%s' has %s, at element %" PRId64,
                       action->node->call.args[MESSAGE].string,
                       rn_call_tensor(&action->node->call, 0)->name, is_nan ? "a NaN" : "an Inf",
                       at);
    }
    rn_tensor_ref same = rn_slot_ref(tensor);
    rn_action_give(run, action, &same);
    return RN_OK;
}
