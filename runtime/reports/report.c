/* A report's life, and the public calls that read it. */
#include "runtime/reports/report.h"

#include "base/platform/system.h"

const char *rn_report_keep(rn_report *report, const char *text) {
    const char *copy = rn_arena_printf(&report->arena, "%s", text);
    report->lost_text |= !copy;
    return copy ? copy : "";
}

rn_status rn_report_status(const rn_report *report) {
    return report->lost_text ? rn_out_of_memory() : RN_OK;
}

rn_status rn_report_create(const rn_device_set *devices, rn_report **out) {
    rn_report *report = rn_zalloc(sizeof *report);
    if (!report)
        return rn_out_of_memory();
    report->device_count = (size_t)devices->count;
    for (size_t i = 0; i < report->device_count; i++) {
        const rn_device *device = devices->items[i];
        report->memory[i].device = report->timeline.devices[i] =
            rn_report_keep(report, device->info.name);
        report->descriptions[i] = rn_report_keep(report, device->info.description);
        report->memory[i].limit_bytes = device->memory_limit;
        report->timeline.speeds[i] = devices->speeds[i];
    }
    report->timeline.timing.modelled = report->is_simulated = rn_device_set_is_simulated(devices);
    report->timeline.origin = rn_system_seconds();
    rn_status status = rn_report_status(report);
    if (status)
        rn_report_free(report);
    else
        *out = report;
    return status;
}

const rn_placement_info *rn_report_placement(const rn_report *report, size_t index) {
    return report && index < report->placements.count ? &report->placements.items[index] : NULL;
}

const rn_copy_info *rn_report_copy(const rn_report *report, size_t index) {
    return report && index < report->copies.count ? &report->copies.items[index] : NULL;
}

const rn_memory_info *rn_report_memory(const rn_report *report, size_t index) {
    return report && index < report->device_count ? &report->memory[index] : NULL;
}

const rn_event_info *rn_report_event(const rn_report *report, size_t index) {
    bool exists = report && index < report->timeline.events.count;
    return exists ? &report->timeline.events.items[index] : NULL;
}

const rn_timing_info *rn_report_timing(const rn_report *report) {
    return report ? &report->timeline.timing : NULL;
}

void rn_report_free(rn_report *report) {
    if (!report)
        return;
    rn_free(report->placements.items);
    rn_free(report->copies.items);
    rn_free(report->timeline.events.items);
    rn_free(report->timeline.codes.items);
    rn_free(report->buffers.items);
    rn_free(report->levels.items);
    rn_map_release(&report->identities);
    rn_map_release(&report->sources);
    rn_map_release(&report->visits);
    rn_arena_release(&report->arena);
    rn_free(report);
}
