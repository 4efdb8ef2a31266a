/* The built-in cards, and the reader of a card's file, which has lines of `key = value`.
 * docs/placement.md has the keys. */
#include "devices/card.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/text.h"
#include "base/unicode.h"

/* These figures are nominal, and the bus is the one-way rate of the card's PCI Express link. The
 * H100's host is the one that was measured. The other hosts, and the caches of all but the A100,
 * are assumed. The rest is as others list it, and was not read from NVIDIA's data sheets:
 *
 * https://sysrqmts.com/en/gpus/nvidia/tesla/t4
 * https://cpu-gpu.alldbin.com/graphics-card-comparison/GeForce-RTX-3050-4GB-mobile-and-HD-Graphics-4600-comparison.html
 * https://cputronic.com/gpu/nvidia-geforce-rtx-3050-mobile-refresh (a later edition's bus)
 * https://holynerdvana.blogspot.com/2022/10/nvidia-geforce-rtx-4090-specifications.html
 * http://item.wiki/en/item/2912912 (the RTX 4090's bus)
 * https://glennklockwood.com/garden/processors/A100
 * https://www.thundercompute.com/blog/nvidia-a100-specs-full-guide (its clock and cache)
 * https://glennklockwood.com/garden/processors/h100 */
rn_card rn_built_in_card(int index) {
    static const struct {
        const char *name;
        float capability;
        uint16_t multiprocessors, clock_mhz, memory_gib, memory_gbs, bus_gbs, cache_mib, threads;
    } cards[] = {
        {"Tesla T4", 7.5F, 40, 1590, 16, 320, 16, 4, 4},
        {"GeForce RTX 3050 Laptop", 8.6F, 16, 1500, 4, 192, 16, 2, 4},
        {"GeForce RTX 4090", 8.9F, 128, 2520, 24, 1008, 32, 72, 8},
        {"A100 SXM", 8.0F, 108, 1410, 80, 2039, 32, 40, 16},
        {"H100 SXM", 9.0F, 132, 1980, 80, 3350, 64, 50, 16},
    };
    rn_card card = {.capability = cards[index].capability,
                    .multiprocessors = cards[index].multiprocessors,
                    .clock_mhz = cards[index].clock_mhz,
                    .memory_gib = cards[index].memory_gib,
                    .memory_gbs = cards[index].memory_gbs,
                    .bus_gbs = cards[index].bus_gbs,
                    .cache_mib = cards[index].cache_mib,
                    .host_threads = cards[index].threads};
    snprintf(card.description, sizeof card.description, "simulated %s", cards[index].name);
    return card;
}

/* ---- Files ---- */

enum { LARGEST_FILE = 64 << 10, LONGEST_NAME = 60 };

#define KEY(name, least, most, is_whole) \
    { #name, offsetof(rn_card, name), least, most, is_whole }

/* The bounds are wide, but catch a figure in the wrong unit. */
static const struct key {
    const char *name;
    size_t offset;
    double least, most;
    bool is_whole;
} keys[] = {
    KEY(capability, 5, 20, false),     KEY(multiprocessors, 1, 1e4, true),
    KEY(clock_mhz, 100, 1e4, true),    KEY(memory_gib, 1e-3, 1e4, false),
    KEY(memory_gbs, 1, 1e6, false),    KEY(bus_gbs, 0.1, 1e5, false),
    KEY(cache_mib, 0.1, 1e4, false),   KEY(f32_tflops, 1e-3, 1e5, false),
    KEY(f64_tflops, 1e-3, 1e5, false), KEY(tf32_tflops, 1e-3, 1e5, false),
    KEY(f16_tflops, 1e-3, 1e5, false), KEY(host_threads, 1, 1024, true),
    KEY(staging_gbs, 0.1, 1e6, false),
};

/* The first of the keys are required. The two that are not numbers count as coming last. */
enum { REQUIRED_KEYS = 5, NAME = RN_COUNT(keys), LIKE };

typedef struct reader {
    rn_card own, base;
    unsigned seen; /* a bit for each key */
} reader;

static double *field_of(rn_card *card, size_t key) {
    return (double *)((char *)card + keys[key].offset);
}

static rn_label trimmed(const char *start, const char *end) {
    while (start < end && strchr(" \t", *start))
        start++;
    while (start < end && strchr(" \t", end[-1]))
        end--;
    return rn_label_printf("%.*s", (int)(end - start), start);
}

static rn_status find_key(const char *name, size_t *out) {
    rn_guess guess = {.typo = name};
    for (*out = 0; *out <= LIKE; ++*out) {
        const char *known = *out < NAME ? keys[*out].name : *out == NAME ? "name" : "like";
        if (!strcmp(known, name))
            return RN_OK;
        rn_guess_offer(&guess, known);
    }
    return rn_fail(RN_BAD_FILE, "there is no key '%s'%s", name, rn_guess_hint(&guess).text);
}

static rn_status read_number(rn_card *card, size_t index, const char *text) {
    const struct key *key = &keys[index];
    double *number = field_of(card, index);
    if (rn_parse_number(text, strlen(text), number) && *number >= key->least &&
        *number <= key->most && (!key->is_whole || *number == floor(*number)))
        return RN_OK;
    return rn_fail(RN_BAD_FILE, "'%s' must be a %snumber from %s to %s, not '%s'", key->name,
                   key->is_whole ? "whole " : "", rn_number_label(key->least).text,
                   rn_number_label(key->most).text, text);
}

static rn_status read_value(reader *r, size_t key, const char *text) {
    if (key < NAME)
        return read_number(&r->own, key, text);
    if (key == LIKE) {
        int index = rn_choice_index(RN_CARD_NAMES, text);
        if (index < 0)
            return rn_fail(RN_BAD_FILE, "'like' must be one of " RN_CARD_NAMES ", not '%s'", text);
        r->base = rn_built_in_card(index);
        return RN_OK;
    }
    if (!*text || strlen(text) > LONGEST_NAME)
        return rn_fail(RN_BAD_FILE, "'name' must have from 1 to %d bytes", LONGEST_NAME);
    snprintf(r->own.description, sizeof r->own.description, "simulated %.60s", text);
    return RN_OK;
}

static bool is_text(const char *start, const char *end) {
    for (size_t length; start < end; start += length) {
        uint32_t code = 0;
        length = rn_utf8_read(start, &code);
        if (!length || (code < ' ' && code != '\t') || code == 0x7f)
            return false;
    }
    return true;
}

static rn_status read_line(reader *r, const char *start, const char *end) {
    const char *comment = memchr(start, '#', (size_t)(end - start));
    end = comment ? comment : end;
    if (!is_text(start, end))
        return rn_fail(RN_BAD_FILE, "this is not UTF-8 text");
    rn_label whole = trimmed(start, end);
    if (!*whole.text)
        return RN_OK;
    const char *equals = memchr(start, '=', (size_t)(end - start));
    if (!equals || strlen(whole.text) == sizeof whole.text - 1)
        return rn_fail(RN_BAD_FILE, "expected a short 'key = value', not '%.60s'", whole.text);
    rn_label name = trimmed(start, equals);
    size_t key;
    RN_TRY(find_key(name.text, &key));
    if (r->seen >> key & 1)
        return rn_fail(RN_BAD_FILE, "'%s' is given twice", name.text);
    r->seen |= 1U << key;
    return read_value(r, key, trimmed(equals + 1, end).text);
}

static rn_status read_card(const char *path, const char *text, const char *end, rn_card *out) {
    reader r = {.own.description = "simulated card"};
    for (int line = 1; text < end; line++) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        rn_status status = read_line(&r, text, newline ? newline : end);
        RN_TRY(rn_annotate(status, "%s:%d", path, line));
        text = newline ? newline + 1 : end;
    }
    for (size_t key = 0; key < NAME; key++) {
        if (!(r.seen >> key & 1))
            *field_of(&r.own, key) = *field_of(&r.base, key);
        if (key < REQUIRED_KEYS && *field_of(&r.own, key) <= 0)
            return rn_fail(RN_BAD_FILE, "%s: it needs '%s', or a 'like' to take that from", path,
                           keys[key].name);
    }
    *out = r.own;
    return RN_OK;
}

rn_status rn_card_load(const char *path, rn_card *out) {
    rn_file_stamp stamp;
    if (!rn_file_stamp_of(path, &stamp))
        return rn_fail(RN_NOT_FOUND, "there is no file '%s' to describe a card", path);
    if (stamp.size > LARGEST_FILE)
        return rn_fail(RN_BAD_FILE, "%s has %s, which is too much for a card's file", path,
                       rn_bytes_label(stamp.size).text);
    rn_blob *blob;
    RN_TRY(rn_blob_read(path, &blob));
    rn_arena arena = {0};
    const char *text = NULL;
    size_t length = 0;
    rn_status status = rn_decode_lines(&arena, blob->bytes, blob->size, &text, &length);
    status = status ? rn_annotate(status, "%s", path) : read_card(path, text, text + length, out);
    rn_arena_release(&arena);
    rn_blob_release(blob);
    return status;
}
