/* The tracks of a timeline: one for each device, and then one for each GPU's copies. */
#ifndef CLI_UI_TRACKS_H
#define CLI_UI_TRACKS_H

#include "cli/common.h"

size_t cli_device_count(const rn_session *session);
/* Returns a device's index in the session's list, which is also the number of its track. */
size_t cli_device_index(const rn_session *session, const char *name);
bool cli_is_simulated(const rn_session *session);
/* Returns a title such as "/device:GPU:0, simulated Tesla T4". The CPU's is only its name. */
rn_label cli_device_title(const rn_session *session, size_t index);

size_t cli_track_count(const rn_session *session);
size_t cli_track_of(const rn_session *session, const rn_event_info *event);
rn_label cli_track_title(const rn_session *session, size_t track);

/* Returns the words that go before the event's name, such as "launch " or "wait for ". */
const char *cli_event_verb(const rn_event_info *event);
/* Returns "kernel", "copy", "launch", "wait" or "planning". */
const char *cli_event_category(const rn_event_info *event);

#endif
