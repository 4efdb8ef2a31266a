/* The tracks of a timeline, and the names of the events on them. */
#include "cli/ui/tracks.h"

#include <string.h>

size_t cli_device_count(const rn_session *session) {
    size_t count = 0;
    while (rn_session_device(session, 0, count))
        count++;
    return count;
}

size_t cli_device_index(const rn_session *session, const char *name) {
    size_t index = 0;
    while (strcmp(rn_session_device(session, 0, index)->name, name) != 0)
        index++;
    return index;
}

bool cli_is_simulated(const rn_session *session) {
    const rn_device_info *gpu = rn_session_device(session, 0, 1);
    return gpu && gpu->simulated;
}

rn_label cli_device_title(const rn_session *session, size_t index) {
    const rn_device_info *device = rn_session_device(session, 0, index);
    return rn_label_printf(index ? "%s, %s" : "%s", device->name, device->description);
}

size_t cli_track_count(const rn_session *session) {
    return 2 * cli_device_count(session) - 1;
}

size_t cli_track_of(const rn_session *session, const rn_event_info *event) {
    size_t device = cli_device_index(session, event->device);
    return event->kind == RN_EVENT_COPY ? cli_device_count(session) - 1 + device : device;
}

rn_label cli_track_title(const rn_session *session, size_t track) {
    size_t devices = cli_device_count(session);
    if (track < devices)
        return cli_device_title(session, track);
    if (devices == 2)
        return (rn_label){"copies"};
    return rn_label_printf("copies, %s", rn_session_device(session, 0, track - devices + 1)->name);
}

static const struct {
    const char *category, *verb;
} kinds[] = {
    [RN_EVENT_KERNEL] = {"kernel", ""},
    [RN_EVENT_COPY] = {"copy", "copy "},
    [RN_EVENT_LAUNCH] = {"launch", "launch "},
    [RN_EVENT_WAIT] = {"wait", "wait for "},
    [RN_EVENT_PLANNING] = {"planning", "planning"},
};

const char *cli_event_verb(const rn_event_info *event) {
    return kinds[event->kind].verb;
}

const char *cli_event_category(const rn_event_info *event) {
    return kinds[event->kind].category;
}
