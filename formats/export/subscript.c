/* Writes a strided_slice whose bounds are numbers as x[1:, ::2], and a gather as x[:, indices]. */
#include "formats/export/export.h"

#include "ops/table.h"

/* The parameters of strided_slice. */
enum { INPUT, BEGIN, END, STRIDES, OPEN_BEGIN, OPEN_END, ELLIPSIS, NEW_AXIS, SHRINK, AXES };

static bool has_bit(const rn_call *call, int mask, int entry) {
    return ((uint64_t)call->args[mask].integer >> entry & 1) != 0;
}

static int64_t stride_of(const rn_call *call, int entry) {
    return call->args[STRIDES].given ? call->args[STRIDES].ints[entry] : 1;
}

static bool has_plain_bounds(const rn_export *e, const rn_call *call) {
    int count = call->args[BEGIN].count;
    for (int p = BEGIN; call->op->params[p].name; p++) {
        const rn_arg *arg = &call->args[p];
        if (arg->tensor_count && !rn_is_literal(e, arg->tensors[0]))
            return false;
        if (arg->given && (p <= STRIDES || p == AXES) && arg->count != count)
            return false;
    }
    return count > 0 && count <= RN_MAX_RANK;
}

/* Lists the call's entry for each position of the subscript, or -1 for a whole axis, and returns
 * how many positions there are. It returns 0 if no subscript means the same, as with `axes` and a
 * backward step, whose bounds are clamped by another rule. */
static int arrange(const rn_call *call, int *out_entries) {
    bool has_axes = call->args[AXES].given;
    int positions = 0;
    for (int i = 0; i < RN_MAX_RANK; i++)
        out_entries[i] = -1;
    for (int entry = 0; entry < call->args[BEGIN].count; entry++) {
        int64_t position = has_axes ? call->args[AXES].ints[entry] : entry;
        if (position < 0)
            position += rn_call_tensor(call, INPUT)->shape.rank;
        if (position < 0 || position >= RN_MAX_RANK || out_entries[position] >= 0 ||
            !stride_of(call, entry) || (has_axes && stride_of(call, entry) < 0))
            return 0;
        out_entries[position] = entry;
        positions = RN_MAX(positions, (int)position + 1);
    }
    return positions;
}

static void write_integer(rn_export *e, int64_t number) {
    rn_write_number(e, (rn_scalar){.i = number}, RN_I64);
}

static void write_entry(rn_export *e, const rn_call *call, int entry) {
    int64_t begin = call->args[BEGIN].ints[entry], end = call->args[END].ints[entry];
    int64_t stride = stride_of(call, entry);
    if (has_bit(call, ELLIPSIS, entry)) {
        rn_write(e, "...");
    } else if (has_bit(call, NEW_AXIS, entry)) {
        rn_write(e, "none");
    } else if (has_bit(call, SHRINK, entry)) {
        write_integer(e, begin);
    } else {
        if (!has_bit(call, OPEN_BEGIN, entry) && (begin || stride < 0))
            write_integer(e, begin);
        rn_write(e, ":");
        if (!has_bit(call, OPEN_END, entry) && (end != INT64_MAX || stride < 0))
            write_integer(e, end);
        rn_write(e, stride == 1 ? "" : ":");
        if (stride != 1)
            write_integer(e, stride);
    }
}

static bool write_slice(rn_export *e, const rn_call *call) {
    int entries[RN_MAX_RANK];
    if (!has_plain_bounds(e, call))
        return false;
    int positions = arrange(call, entries);
    if (!positions)
        return false;
    rn_write_value(e, rn_call_tensor(call, INPUT), RN_PRECEDENCE_OPERAND);
    for (int position = 0; position < positions; position++) {
        rn_write(e, position ? ", " : "[");
        if (entries[position] < 0)
            rn_write(e, ":");
        else
            write_entry(e, call, entries[position]);
    }
    rn_write(e, "]");
    return true;
}

/* An index in a subscript may count from the end, so the gather must allow negative indices. */
static bool write_gather(rn_export *e, const rn_call *call) {
    enum { INDICES = 1, AXIS, BATCH_DIMS, NEGATIVE_INDICES };
    const rn_arg *args = call->args;
    const rn_value *indices = rn_call_tensor(call, INDICES);
    for (int p = AXIS; p <= NEGATIVE_INDICES; p++)
        if (args[p].tensor_count)
            return false;
    if (!args[NEGATIVE_INDICES].integer || args[BATCH_DIMS].integer || args[AXIS].integer < 0 ||
        args[AXIS].integer >= RN_MAX_RANK || !rn_shape_count(&indices->shape))
        return false;
    rn_write_value(e, rn_call_tensor(call, INPUT), RN_PRECEDENCE_OPERAND);
    rn_write(e, "[");
    for (int64_t axis = 0; axis < args[AXIS].integer; axis++)
        rn_write(e, ":, ");
    if (rn_is_literal(e, indices))
        rn_write_literal(e, indices, false);
    else
        rn_write_value(e, indices, 0);
    rn_write(e, "]");
    return true;
}

bool rn_write_subscript(rn_export *e, const rn_call *call) {
    if (call->op == &rn_op_gather)
        return write_gather(e, call);
    return call->op == &rn_op_strided_slice && write_slice(e, call);
}
