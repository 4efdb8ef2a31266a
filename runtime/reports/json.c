/* A report as JSON, written straight into the caller's buffer. It is what `runnel place --json`
 * prints, and what the page, the playground and a notebook draw. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/unicode.h"
#include "runtime/reports/report.h"

typedef struct writer {
    char *buffer;
    size_t size, length; /* the length goes on growing once the buffer is full */
} writer;

static void put_bytes(writer *w, const char *bytes, size_t count) {
    if (w->length < w->size)
        memcpy(w->buffer + w->length, bytes, RN_MIN(count, w->size - w->length));
    w->length += count;
}

static void put_escaped(writer *w, const char *text) {
    while (*text) {
        uint32_t code = 0;
        size_t length = rn_utf8_read(text, &code);
        char escape[8];
        if (length && code >= ' ' && code != '"' && code != '\\')
            put_bytes(w, text, length);
        else
            put_bytes(w, escape,
                      (size_t)snprintf(escape, sizeof escape, "\\u%04x", length ? code : 0xfffdU));
        text += RN_MAX(length, 1);
    }
}

/* Times are written as whole nanoseconds, so that the locale's decimal point is never asked for. */
static void put_value(writer *w, char kind, va_list *args) {
    char text[48];
    int length;
    if (kind == 's') {
        put_escaped(w, va_arg(*args, const char *));
        return;
    }
    if (kind == 't') {
        uint64_t time = (uint64_t)fmin(va_arg(*args, double) * 1e9 + 0.5, 1e19);
        length = snprintf(text, sizeof text, "%" PRIu64 ".%09" PRIu64, time / 1000000000,
                          time % 1000000000);
    } else if (kind == 'i') {
        size_t id = va_arg(*args, size_t);
        length = snprintf(text, sizeof text, id == RN_NO_ID ? "null" : "%" PRIu64, (uint64_t)id);
    } else if (kind == 'b') {
        length = snprintf(text, sizeof text, va_arg(*args, int) ? "true" : "false");
    } else {
        length = snprintf(text, sizeof text, "%" PRIu64, va_arg(*args, uint64_t));
    }
    put_bytes(w, text, (size_t)length);
}

/* In the markup, ' stands for a quotation mark. $s is text, $t a time in seconds, $i an id, $b a
 * bool and $u a uint64_t. */
static void put(writer *w, const char *markup, ...) {
    va_list args;
    va_start(args, markup);
    for (; *markup; markup++) {
        if (*markup == '$')
            put_value(w, *++markup, &args);
        else
            put_bytes(w, *markup == '\'' ? "\"" : markup, 1);
    }
    va_end(args);
}

static const char *comma(size_t index) {
    return index ? "," : "";
}

/* A simulated kernel says so in its name. This adds that for an op that has no kernel. */
static const char *kernel_caveat(const rn_report *report, const rn_placement_info *op) {
    bool is_simulated = report->is_simulated && op->device != report->memory[RN_CPU].device;
    return is_simulated && strncmp(op->kernel, "simulated", strlen("simulated")) != 0
               ? " (simulated GPU)"
               : "";
}

static void put_nodes(writer *w, const rn_report *report) {
    for (size_t i = 0; i < report->placements.count; i++) {
        const rn_placement_info *op = &report->placements.items[i];
        put(w,
            "$s\n    {'name': '$s', 'op': '$s', 'requested': '$s', 'device': '$s', 'kernel': "
            "'$s$s', 'reason': '$s', 'seconds': $t, 'location': '$s', 'id': $i, 'inputs': [",
            comma(i), op->name, op->op, op->requested, op->device, op->kernel,
            kernel_caveat(report, op), op->reason, op->seconds, op->location, op->id);
        for (size_t j = 0; j < op->input_count; j++)
            put(w, j ? ", $i" : "$i", op->inputs[j]);
        put(w, "]}");
    }
}

static void put_copies(writer *w, const rn_report *report) {
    for (size_t i = 0; i < report->copies.count; i++) {
        const rn_copy_info *copy = &report->copies.items[i];
        put(w,
            "$s\n    {'tensor': '$s', 'from': '$s', 'to': '$s', 'bytes': $u, 'seconds': $t, 'id': "
            "$i, 'input': $i}",
            comma(i), copy->tensor, copy->from, copy->to, copy->bytes, copy->seconds, copy->id,
            copy->input);
    }
}

static void put_memory(writer *w, const rn_report *report, size_t device) {
    const rn_memory_info *m = &report->memory[device];
    put(w,
        "$s\n      {'device': '$s', 'bytes': $u, 'needed_bytes': $u, 'limit_bytes': $u, 'fits': $b,"
        "\n        'parts': [{'what': 'variables', 'bytes': $u}, {'what': 'constants', 'bytes': "
        "$u}, {'what': 'feeds', 'bytes': $u}, {'what': 'fetches', 'bytes': $u}, {'what': 'working',"
        " 'bytes': $u}],\n        'over_time': [",
        comma(device), m->device, m->peak_bytes, m->needed_bytes, m->limit_bytes,
        m->needed_bytes <= m->limit_bytes, m->variable_bytes, m->constant_bytes, m->feed_bytes,
        m->fetch_bytes, m->working_bytes);
    size_t written = 0;
    for (size_t i = 0; i < report->levels.count; i++) {
        const rn_memory_level *level = &report->levels.items[i];
        if (level->device == m->device)
            put(w, written++ ? ", [$t, $u]" : "[$t, $u]", level->moment, level->bytes);
    }
    put(w, "]}");
}

static void put_totals(writer *w, const rn_report *report) {
    const rn_timing_info *timing = &report->timeline.timing;
    uint64_t copied_bytes = 0;
    for (size_t i = 0; i < report->copies.count; i++)
        copied_bytes += report->copies.items[i].bytes;
    bool fits = true;
    for (size_t i = 0; i < report->device_count; i++)
        fits &= report->memory[i].needed_bytes <= report->memory[i].limit_bytes;
    put(w,
        "'launches': $u, 'waits': $u, 'seconds': $t, 'replays': $u, 'copies': $i, 'copied_bytes': "
        "$u,\n    'warm_up_seconds': $t, 'compile_seconds': $t, 'modelled': $b, 'fits': $b,\n    "
        "'memory': [",
        timing->launches, timing->waits, timing->seconds, timing->replays, report->copies.count,
        copied_bytes, timing->warm_up_seconds, timing->compile_seconds, timing->modelled, fits);
    for (size_t i = 0; i < report->device_count; i++)
        put_memory(w, report, i);
    put(w, "\n    ]");
}

static void put_devices(writer *w, const rn_report *report) {
    for (size_t i = 0; i < report->device_count; i++)
        put(w, "$s\n    {'name': '$s', 'description': '$s', 'simulated': $b}", comma(i),
            report->memory[i].device, report->descriptions[i], report->is_simulated && i != RN_CPU);
}

static void put_events(writer *w, const rn_report *report) {
    static const char *const kinds[] = {"kernel", "copy", "launch", "wait", "planning"};
    for (size_t i = 0; i < report->timeline.events.count; i++) {
        const rn_event_info *event = &report->timeline.events.items[i];
        put(w,
            "$s\n    {'kind': '$s', 'name': '$s', 'device': '$s', 'id': $i, 'start': $t, "
            "'seconds': $t}",
            comma(i), kinds[event->kind], event->name, event->device, event->id, event->start,
            event->seconds);
    }
}

static void put_buffers(writer *w, const rn_report *report) {
    static const char *const kinds[] = {"variable", "constant",     "feed",
                                        "fetch",    "intermediate", "scratch"};
    for (size_t i = 0; i < report->buffers.count; i++) {
        const rn_buffer_info *buffer = &report->buffers.items[i];
        put(w,
            "$s\n    {'name': '$s', 'device': '$s', 'kind': '$s', 'bytes': $u, 'start': $t, 'end': "
            "$t}",
            comma(i), buffer->name, buffer->device, kinds[buffer->kind], buffer->bytes,
            buffer->start, buffer->end);
    }
}

size_t rn_report_json(const rn_report *report, char *buffer, size_t size) {
    static const struct {
        const char *opening, *closing;
        void (*put)(writer *w, const rn_report *report);
    } parts[] = {
        {"{\n  'nodes': [", "\n  ],\n", put_nodes}, {"  'copies': [", "\n  ],\n", put_copies},
        {"  'totals': {", "},\n", put_totals},      {"  'devices': [", "\n  ],\n", put_devices},
        {"  'events': [", "\n  ],\n", put_events},  {"  'buffers': [", "\n  ]\n}\n", put_buffers},
    };
    writer w = {buffer, buffer ? size : 0, 0};
    for (size_t i = 0; report && i < RN_COUNT(parts); i++) {
        put(&w, parts[i].opening);
        parts[i].put(&w, report);
        put(&w, parts[i].closing);
    }
    if (w.size)
        buffer[RN_MIN(w.length, size - 1)] = '\0';
    return w.length;
}
