/* The ops and the copies of a report, by their ids. */
#ifndef CLI_UI_BOXES_H
#define CLI_UI_BOXES_H

#include "cli/common.h"

/* One of the first two is set. */
typedef struct cli_box {
    const rn_placement_info *op;
    const rn_copy_info *copy;
    const size_t *inputs;
    size_t input_count;
} cli_box;

typedef struct cli_boxes {
    cli_box *items;
    size_t count;
} cli_boxes;

/* Release them with rn_free(boxes.items). */
cli_boxes cli_boxes_of(const rn_report *report);

#endif
