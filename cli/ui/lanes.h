/* The lanes of a timeline: one for each device, and then one for each GPU's copies. */
#ifndef CLI_UI_LANES_H
#define CLI_UI_LANES_H

#include "cli/common.h"

size_t cli_device_count(const rn_session *session);
/* The place of a device in the session's list, which is also its lane. */
size_t cli_device_index(const rn_session *session, const char *name);
bool cli_is_simulated(const rn_session *session);
/* "/device:GPU:0, simulated Tesla T4", or for the CPU only its name. */
cli_label cli_device_title(const rn_session *session, size_t index);

size_t cli_lane_count(const rn_session *session);
size_t cli_lane_of(const rn_session *session, const rn_event_info *event);
cli_label cli_lane_title(const rn_session *session, size_t lane);

/* What stands before the event's name: "launch ", "wait for " and so on. */
const char *cli_event_verb(const rn_event_info *event);
/* "kernel", "copy", "launch", "wait" or "planning" */
const char *cli_event_category(const rn_event_info *event);

#endif
