/* The totals of a planned run, and the words and colours that all of its output formats use. */
#include "cli/commands/place/scene.h"

#include <inttypes.h>
#include <string.h>

static void count(cli_tally *tally, double seconds) {
    tally->count++;
    tally->seconds += seconds;
}

static void count_event(cli_scene *scene, const rn_event_info *event) {
    bool is_replay = event->kind == RN_EVENT_LAUNCH && event->id == RN_NO_ID;
    if (!is_replay && (event->id == RN_NO_ID || !scene->boxes.items[event->id].op))
        return;
    if (event->kind == RN_EVENT_LAUNCH) {
        scene->launch_seconds += event->seconds;
        scene->last_launch = event->start + event->seconds;
    } else if (cli_device_index(scene->session, event->device) > 0) {
        count(&scene->gpu_kernels, event->seconds);
    }
}

cli_scene cli_scene_of(const char *title, const rn_session *session, const rn_report *report) {
    cli_scene scene = {.title = title,
                       .session = session,
                       .report = report,
                       .boxes = cli_boxes_of(report),
                       .device_count = cli_device_count(session)};
    scene.devices = cli_alloc(scene.device_count, sizeof *scene.devices);
    const rn_placement_info *op;
    for (size_t i = 0; (op = rn_report_placement(report, i)); i++)
        count(&scene.devices[cli_device_index(session, op->device)], op->seconds);
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(report, i)); i++) {
        count(&scene.copies, copy->seconds);
        scene.copied_bytes += copy->bytes;
    }
    for (size_t i = 0; rn_report_event(report, i); i++)
        count_event(&scene, rn_report_event(report, i));
    cli_scene_advise(&scene);
    return scene;
}

void cli_scene_release(cli_scene *scene) {
    for (size_t i = 0; i < scene->advice_count; i++)
        rn_text_release(&scene->advice[i]);
    rn_free(scene->devices);
    rn_free(scene->boxes.items);
}

const char *cli_scene_caveat(const cli_scene *scene) {
    return cli_is_simulated(scene->session) ? "GPUs are simulated and times are modelled"
                                            : "times are modelled";
}

static rn_label device_total(const cli_scene *scene, size_t device) {
    const cli_tally *ops = &scene->devices[device];
    const rn_memory_info *memory = rn_report_memory(scene->report, device);
    rn_label amount = rn_label_printf("%zu node%s", ops->count, cli_plural(ops->count));
    if (ops->seconds > 0)
        rn_label_append(&amount, ", %s", rn_seconds_label(ops->seconds).text);
    if (device && ops->count)
        rn_label_append(&amount, ", %s of %s", rn_bytes_label(memory->peak_bytes).text,
                        rn_bytes_label(memory->limit_bytes).text);
    return amount;
}

static rn_label copy_total(const cli_scene *scene) {
    if (!scene->copies.count)
        return (rn_label){"none"};
    return rn_label_printf("%zu, %s, %s", scene->copies.count,
                           rn_bytes_label(scene->copied_bytes).text,
                           rn_seconds_label(scene->copies.seconds).text);
}

static rn_label launch_total(const rn_timing_info *timing) {
    rn_label amount = rn_label_printf("%" PRIu64, timing->launches);
    if (timing->replays)
        rn_label_append(&amount, ", in %" PRIu64 " replay%s", timing->replays,
                        cli_plural((size_t)timing->replays));
    return amount;
}

bool cli_scene_total(const cli_scene *scene, size_t index, rn_label *what, rn_label *amount) {
    if (index < scene->device_count) {
        *what = cli_device_title(scene->session, index);
        *amount = device_total(scene, index);
        return true;
    }
    const rn_timing_info *timing = rn_report_timing(scene->report);
    const struct {
        const char *what;
        rn_label amount;
        bool applies;
    } rows[] = {
        {"copies", copy_total(scene), true},
        {"launches", launch_total(timing), timing->launches > 0},
        {"one run", rn_seconds_label(timing->seconds), true},
        {"until the last launch returns", rn_seconds_label(scene->last_launch),
         scene->gpu_kernels.count > 0},
        {"warm-up, in the first run", rn_seconds_label(timing->warm_up_seconds),
         timing->warm_up_seconds > 0},
        {"compiling, if none is cached", rn_seconds_label(timing->compile_seconds),
         timing->compile_seconds > 0},
    };
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        if (!rows[i].applies || index-- > scene->device_count)
            continue;
        *what = rn_label_printf("%s", rows[i].what);
        *amount = rows[i].amount;
        return true;
    }
    return false;
}

const char *cli_device_colour(size_t device) {
    static const char *const gpus[] = {"#bfe6b8", "#dccbf5", "#f8c9d8", "#f3eaa5"};
    return device ? gpus[(device - 1) % RN_COUNT(gpus)] : "#c9e0fa";
}

const char *cli_short_device(const char *name) {
    return strchr(name, ':') + 1;
}
