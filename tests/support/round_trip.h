/* Graphs that are saved as source and loaded again. */
#ifndef RN_TESTS_SUPPORT_ROUND_TRIP_H
#define RN_TESTS_SUPPORT_ROUND_TRIP_H

#include "tests/support/model_case.h"

/* Through temporary files, which it removes. */
rn_status round_trip(const rn_graph *graph, rn_graph **out);
/* What the last round trip wrote, without its first line and with its weights in "w". */
const char *round_trip_source(void);
/* model_case_check after a round trip. */
rn_status model_case_check_converted(const model_case *c, const char *settings);

#endif
