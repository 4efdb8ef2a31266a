/* Finds the costly patterns in a planned run, such as needless copies between devices. */
#include <string.h>

#include "cli/commands/place/scene.h"

static void advise(cli_scene *scene, const char *format, ...) RN_PRINTF(2, 3);

static void advise(cli_scene *scene, const char *format, ...) {
    if (scene->advice_count == CLI_MOST_ADVICE)
        return;
    va_list args;
    va_start(args, format);
    cli_text_vprintf(&scene->advice[scene->advice_count++], format, args);
    va_end(args);
}

static bool is_host(const cli_scene *scene, const char *device) {
    return cli_device_index(scene->session, device) == 0;
}

static void weigh_memory(cli_scene *scene) {
    const rn_memory_info *memory;
    for (size_t i = 0; (memory = rn_report_memory(scene->report, i)); i++) {
        if (memory->needed_bytes <= memory->limit_bytes)
            continue;
        bool has_spilled = memory->peak_bytes < memory->needed_bytes;
        advise(scene, "The run does not fit %s: it needs %s there, and the limit is %s.%s",
               cli_short_device(memory->device), rn_bytes_label(memory->needed_bytes).text,
               rn_bytes_label(memory->limit_bytes).text,
               has_spilled ? " What is left over falls back to another device." : "");
    }
}

static void weigh_totals(cli_scene *scene) {
    const cli_tally *kernels = &scene->gpu_kernels;
    if (!kernels->count)
        return;
    rn_label work = rn_seconds_label(kernels->seconds);
    if (scene->copies.seconds > kernels->seconds)
        advise(scene, "The copies take longer than the GPU's work: %s against %s.",
               rn_seconds_label(scene->copies.seconds).text, work.text);
    if (scene->launch_seconds > kernels->seconds)
        advise(scene,
               "The GPU's kernels are so small that launching them takes longer than running "
               "them: %s against %s.",
               rn_seconds_label(scene->launch_seconds).text, work.text);
}

/* A detour is a chain of ops on the CPU that starts from a GPU's result. This records its start. */
typedef struct detour {
    const rn_copy_info *download;
    const rn_placement_info *first;
} detour;

static void find_detours(const cli_scene *scene, detour *detours) {
    const rn_placement_info *op;
    for (size_t i = 0; (op = rn_report_placement(scene->report, i)); i++) {
        for (size_t j = 0; is_host(scene, op->device) && j < op->input_count; j++) {
            const rn_copy_info *copy = scene->boxes.items[op->inputs[j]].copy;
            if (!detours[op->id].download)
                detours[op->id] = copy ? (detour){copy, op} : detours[op->inputs[j]];
        }
    }
}

static void advise_on_detour(cli_scene *scene, const detour *d, const rn_placement_info *last,
                             const rn_copy_info *upload) {
    bool is_one = d->first == last;
    advise(scene,
           "'%s%s%s' %s on the CPU between ops on a GPU, which costs two copies (%s) and a wait.",
           d->first->name, is_one ? "" : "' to '", is_one ? "" : last->name,
           is_one ? "runs" : "run", rn_seconds_label(d->download->seconds + upload->seconds).text);
}

static bool copies_variable(const cli_scene *scene, const rn_copy_info *copy) {
    const cli_box *source = copy->input == RN_NO_ID ? NULL : &scene->boxes.items[copy->input];
    return source && !source->copy && !strcmp(source->op->op, "variable");
}

/* The variables that cross between the same two devices share one line, which the first gives. */
static void advise_on_variables(cli_scene *scene, const rn_copy_info *first) {
    size_t count = 0;
    double seconds = 0;
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(scene->report, i)); i++) {
        if (!copies_variable(scene, copy) || strcmp(copy->from, first->from) != 0 ||
            strcmp(copy->to, first->to) != 0)
            continue;
        if (!count && copy != first)
            return;
        count++;
        seconds += copy->seconds;
    }
    const char *name = scene->boxes.items[first->input].op->name;
    const char *from = cli_short_device(first->from), *to = cli_short_device(first->to);
    if (count == 1)
        advise(scene, "The variable '%s' lives on %s, and is copied to %s in every run (%s).", name,
               from, to, rn_seconds_label(seconds).text);
    else
        advise(scene,
               "%zu variables, such as '%s', live on %s, and are copied to %s in every run (%s).",
               count, name, from, to, rn_seconds_label(seconds).text);
}

static void advise_on_copy(cli_scene *scene, const rn_copy_info *copy, const detour *detours) {
    const cli_box *source = &scene->boxes.items[copy->input];
    if (source->copy)
        advise(scene, "'%s' goes from %s to %s by way of the host, so it is copied twice.",
               copy->tensor, cli_short_device(source->copy->from), cli_short_device(copy->to));
    else if (detours[copy->input].download)
        advise_on_detour(scene, &detours[copy->input], source->op, copy);
    else if (copies_variable(scene, copy))
        advise_on_variables(scene, copy);
}

void cli_scene_advise(cli_scene *scene) {
    weigh_memory(scene);
    weigh_totals(scene);
    detour *detours = cli_alloc(scene->boxes.count, sizeof *detours);
    find_detours(scene, detours);
    const rn_copy_info *copy;
    for (size_t i = 0; (copy = rn_report_copy(scene->report, i)); i++)
        if (copy->input != RN_NO_ID)
            advise_on_copy(scene, copy, detours);
    rn_free(detours);
}
