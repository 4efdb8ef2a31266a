/* An index of a report's ops and copies by id. */
#ifndef CLI_UI_BOXES_H
#define CLI_UI_BOXES_H

#include "cli/common.h"

/* A box is one vertex of the graph that a report describes. Either `op` or `copy` is set. */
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

/* Release the result with rn_free(boxes.items). */
cli_boxes cli_boxes_of(const rn_report *report);

#endif
