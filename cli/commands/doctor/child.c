/* Runs a probe in a child process, and turns what it writes into facts. */
#include <string.h>

#include "base/platform/system.h"
#include "cli/commands/doctor/gather.h"
#include "cli/commands/doctor/host.h"
#include "cli/io/system.h"

/* On the pipe a fact is START, the number of its kind, each field's number and value after a GAP,
 * and END. Any text between facts was printed by a library. */
#define START "\036"
#define GAP "\037"
#define END "\035"

enum { MOST_PENDING_BYTES = 1 << 20 };

void doctor_send(FILE *out, const doctor_fact *fact) {
    fprintf(out, START "%d", (int)fact->kind);
    for (doctor_field field = 0; field < DOCTOR_FIELD_COUNT; field++) {
        if (!doctor_has(fact, field))
            continue;
        fprintf(out, GAP "%d" GAP, (int)field);
        for (const char *at = doctor_get(fact, field); *at; at++)
            fputc(strchr(START GAP END, *at) ? '?' : *at, out);
    }
    fputs(END, out);
    fflush(out);
}

void doctor_run_probe(const doctor_request *request, FILE *out) {
    cli_set_variable("CUDA_CACHE_DISABLE", "1"); /* the driver must not write its kernel cache */
    request->probe(request, out);
    doctor_send(out, &(doctor_fact){.kind = KIND_done});
}

/* Returns the text up to the next GAP, and advances past it. */
static const char *cut(char **at) {
    char *piece = *at;
    *at += strcspn(piece, GAP);
    if (**at)
        *(*at)++ = '\0';
    return piece;
}

typedef struct listener {
    doctor_evidence *found;
    rn_text pending;
    doctor_fact *step;
    rn_label output; /* the last line that a library printed in this step */
    bool done;
} listener;

/* A library may print anything, so what is not a valid kind or field is ignored. */
static void take_fact(listener *l, char *text) {
    int64_t kind, field;
    if (!cli_parse_count(cut(&text), &kind) || kind >= DOCTOR_KIND_COUNT)
        return;
    doctor_fact *fact = doctor_add(l->found, (doctor_kind)kind);
    while (cli_parse_count(cut(&text), &field) && field < DOCTOR_FIELD_COUNT)
        doctor_set(fact, (doctor_field)field, cut(&text));
    if (fact->kind == KIND_done)
        l->done = true;
    if (fact->kind == KIND_step) {
        l->step = fact;
        l->output = (rn_label){""};
    }
}

static void take_output(listener *l, const char *text, size_t length) {
    while (length && text[length - 1] == '\n')
        length--;
    size_t start = length;
    while (start && text[start - 1] != '\n')
        start--;
    if (length)
        l->output = rn_label_printf("%.*s", (int)(length - start), text + start);
}

/* Consumes the pending output, except for a fact that has not fully arrived. */
static void take_pending(listener *l) {
    char *text = l->pending.chars, *end = text + l->pending.length;
    for (;;) {
        char *start = memchr(text, *START, (size_t)(end - text));
        char *stop = start ? memchr(start, *END, (size_t)(end - start)) : NULL;
        take_output(l, text, (size_t)((start ? start : end) - text));
        if (!stop) {
            text = start && end - start < MOST_PENDING_BYTES ? start : end;
            break;
        }
        take_fact(l, doctor_format(l->found, "%.*s", (int)(stop - start - 1), start + 1));
        text = stop + 1;
    }
    l->pending.length = (size_t)(end - text);
    memmove(l->pending.chars, text, l->pending.length + 1);
}

/* Returns whether the time limit was reached. */
static bool listen_to(doctor_child *child, double time_limit, listener *l) {
    double deadline = rn_system_seconds() + time_limit;
    while (!l->done && doctor_child_read(child, deadline, &l->pending)) {
        const doctor_fact *step = l->step;
        take_pending(l);
        if (l->step != step)
            deadline = rn_system_seconds() + time_limit;
    }
    rn_text_release(&l->pending);
    return rn_system_seconds() >= deadline;
}

doctor_fact *doctor_run_child(const doctor_request *request, doctor_evidence *found) {
    doctor_child child;
    int error = doctor_child_start(&child, request);
    if (error) {
        doctor_fact *failure = doctor_add(found, KIND_crash);
        doctor_set(failure, FIELD_unstarted, strerror(error));
        return failure;
    }
    listener l = {.found = found};
    bool hung = listen_to(&child, request->context->time_limit, &l);
    rn_label ending = doctor_child_finish(&child);
    if (l.done)
        return NULL;
    doctor_fact *crash = doctor_add(found, KIND_crash);
    doctor_merge(crash, l.step);
    if (hung)
        doctor_setf(crash, FIELD_hung, "%g s", request->context->time_limit);
    else
        doctor_set(crash, FIELD_ending, ending.text);
    doctor_set(crash, FIELD_output, l.output.text);
    return crash;
}
