/* Stream compaction, for `where`: lists the coordinates of the true elements, on one thread. */
#include <string.h>

#include "devices/cpu/cpu.h"

static int64_t count_true(const uint8_t *truths, int64_t count) {
    /* A block's count fits in a byte, so the compiler can vectorise the loop with byte lanes. */
    enum { BLOCK = 240 };
    int64_t total = 0, at = 0;
    for (; at + BLOCK <= count; at += BLOCK) {
        uint8_t sum = 0;
        for (int i = 0; i < BLOCK; i++)
            sum = (uint8_t)(sum + (truths[at + i] != 0));
        total += sum;
    }
    for (; at < count; at++)
        total += truths[at] != 0;
    return total;
}

/* Lists the columns of up to `room` true elements of a row. It writes every column but advances
 * only past the true ones, which avoids an unpredictable branch. */
static int64_t list_true(int64_t *out, int rank, int64_t room, const uint8_t *row, int64_t width) {
    int64_t found = 0;
    for (int64_t j = 0; j < width && found < room; j++) {
        out[found * rank] = j;
        found += row[j] != 0;
    }
    return found;
}

static rn_fault compact(const rn_cpu_call *call, int64_t first, int64_t end) {
    (void)first;
    (void)end;
    const rn_kernel_desc *desc = ((const rn_cpu_kernel *)call->kernel)->desc;
    const rn_shape *shape = &desc->compact;
    const uint8_t *row = call->operands[0];
    int rank = shape->rank, last = rank - 1;
    int64_t width = shape->dims[last], total = count_true(row, desc->operands[0].count);
    int64_t rows = desc->operands[1].count / rank, listed = RN_MIN(rows, total);
    int64_t point[RN_MAX_RANK] = {0}, *out = call->operands[1];
    for (int64_t left = listed; left; row += width) {
        int64_t found = list_true(out + last, rank, left, row, width);
        for (int axis = 0; axis < last; axis++)
            for (int64_t i = 0; i < found; i++)
                out[i * rank + axis] = point[axis];
        out += found * rank;
        left -= found;
        /* Step to the next row, carrying as an odometer does. */
        for (int axis = last - 1; axis >= 0 && ++point[axis] == shape->dims[axis]; axis--)
            point[axis] = 0;
    }
    memset(out, 0, (size_t)((rows - listed) * rank) * sizeof *out);
    *(int64_t *)call->operands[2] = total;
    return RN_NO_FAULT;
}

static rn_status prepare_compact(rn_cpu_kernel *kernel, rn_constant *const *constants) {
    (void)constants;
    rn_cpu_set_task(kernel, compact, 1, 0);
    return RN_OK;
}

const rn_cpu_method rn_cpu_compact_method = {"compact", sizeof(rn_cpu_kernel), NULL,
                                             prepare_compact};
