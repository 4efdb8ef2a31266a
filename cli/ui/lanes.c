/* The lanes of a timeline, and the names of what is on them. */
#include "cli/ui/lanes.h"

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

cli_label cli_device_title(const rn_session *session, size_t index) {
    const rn_device_info *device = rn_session_device(session, 0, index);
    return cli_label_printf(index ? "%s, %s" : "%s", device->name, device->description);
}

size_t cli_lane_count(const rn_session *session) {
    return 2 * cli_device_count(session) - 1;
}

size_t cli_lane_of(const rn_session *session, const rn_event_info *event) {
    size_t device = cli_device_index(session, event->device);
    return event->kind == RN_EVENT_COPY ? cli_device_count(session) - 1 + device : device;
}

cli_label cli_lane_title(const rn_session *session, size_t lane) {
    size_t devices = cli_device_count(session);
    if (lane < devices)
        return cli_device_title(session, lane);
    if (devices == 2)
        return (cli_label){"copies"};
    return cli_label_printf("copies, %s", rn_session_device(session, 0, lane - devices + 1)->name);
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
