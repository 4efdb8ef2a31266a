/* assert, check_numerics and print. A dry run neither checks nor prints, as its feeds may be made
 * up. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runtime/executor/control_flow/actions.h"

enum { CONDITION, MESSAGE, DATA }; /* check_numerics and print have the first two as well */
enum { SUMMARIZE = 2 };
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

static void append_elements(rn_text *text, const rn_slot *slot, int64_t most) {
    int64_t count = rn_shape_count(&slot->type.shape), at = 0;
    bool is_list = slot->type.shape.rank > 0;
    rn_text_printf(text, "%s", is_list ? "[" : "");
    for (; at < RN_MIN(count, most); at++)
        rn_text_printf(text, "%s%s", at ? ", " : "", element_label(slot, at).text);
    rn_text_printf(text, "%s%s", at == count ? "" : at ? ", ..." : "...", is_list ? "]" : "");
}

static rn_status describe_data(rn_run *run, const rn_action *action, rn_text *text) {
    const rn_arg *data = &action->node->call.args[DATA];
    for (int i = 0; i < data->tensor_count && text->length < RN_MESSAGE_SIZE; i++) {
        rn_slot *slot = &run->slots[action->from[1 + i]];
        RN_TRY(rn_slot_read(run, slot));
        rn_text_printf(text, "; %s = ", data->tensors[i]->name);
        append_elements(text, slot, ELEMENTS_SHOWN);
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

static rn_status log_tensor(rn_run *run, const rn_action *action, const rn_logger *logger) {
    /* An element takes at most 22 characters with its comma, so these fit in a line of the log. */
    enum { MOST_SHOWN = (RN_MESSAGE_SIZE - 2 * sizeof(rn_label)) / 22 };
    const rn_call *call = &action->node->call;
    rn_slot *tensor = rn_action_operand(run, action, 0);
    RN_TRY(rn_slot_read(run, tensor));
    int64_t room = 0;
    rn_arg summarize;
    RN_TRY(rn_action_integers(run, action, SUMMARIZE, &room, 1, &summarize));
    const char *message = call->args[MESSAGE].string;
    rn_text text = {0};
    append_elements(&text, tensor,
                    summarize.integer < 0 ? MOST_SHOWN : RN_MIN(summarize.integer, MOST_SHOWN));
    rn_status status = rn_text_status(&text);
    if (!status)
        rn_log(logger, RN_LOG_INFO, "%.200s: %s %s",
               message ? message : rn_call_tensor(call, 0)->name,
               rn_type_label(tensor->type.dtype, &tensor->type.shape, NULL).text,
               rn_text_chars(&text));
    rn_text_release(&text);
    return status;
}

rn_status rn_perform_print(rn_run *run, const rn_action *action) {
    const rn_logger *logger = &run->resources->devices->options->devices.logger;
    if (run->request.mode != RN_RUN_DRY && logger->level <= RN_LOG_INFO)
        RN_TRY(log_tensor(run, action, logger));
    rn_tensor_ref same = rn_slot_ref(rn_action_operand(run, action, 0));
    rn_action_give(run, action, &same);
    return RN_OK;
}
