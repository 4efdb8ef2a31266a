/* An index of a report's ops and copies by id. */
#include "cli/ui/boxes.h"

cli_boxes cli_boxes_of(const rn_report *report) {
    size_t ops = 0, copies = 0;
    while (rn_report_placement(report, ops))
        ops++;
    while (rn_report_copy(report, copies))
        copies++;
    cli_box *items = cli_alloc(ops + copies, sizeof *items);
    for (size_t i = 0; i < ops; i++) {
        const rn_placement_info *op = rn_report_placement(report, i);
        items[op->id] = (cli_box){op, NULL, op->inputs, op->input_count};
    }
    for (size_t i = 0; i < copies; i++) {
        const rn_copy_info *copy = rn_report_copy(report, i);
        items[copy->id] = (cli_box){NULL, copy, &copy->input, copy->input != RN_NO_ID};
    }
    return (cli_boxes){items, ops + copies};
}
