/* The table of options, which serves rn_options_set, the command line and the environment. */
#include "runtime/resources/options.h"

#include <string.h>

#include "base/memory.h"
#include "base/platform/file.h"
#include "base/platform/float_mode.h"
#include "base/platform/system.h"

enum { MOST_THREADS = 1024 };

typedef struct option_row option_row;

/* Leaves the field alone on failure. */
typedef rn_status option_parser(const option_row *row, const char *text, void *field);

struct option_row {
    rn_option_info info;
    option_parser *parse;
    size_t offset;
};

static rn_status bad_value(const char *wanted, const char *text) {
    return rn_fail(RN_INVALID_ARGUMENT, "expected %s, not '%s'", wanted, text);
}

static rn_status parse_flag(const option_row *row, const char *text, void *field) {
    int index = rn_choice_index("false|true|0|1|no|yes|off|on", text);
    if (index < 0)
        return bad_value(row->info.values, text);
    *(bool *)field = index % 2;
    return RN_OK;
}

static rn_status parse_choice(const option_row *row, const char *text, void *field) {
    int index = rn_choice_index(row->info.values, text);
    if (index < 0)
        return bad_value(row->info.values, text);
    *(int *)field = index;
    return RN_OK;
}

static rn_status parse_log_level(const option_row *row, const char *text, void *field) {
    int level;
    RN_TRY(parse_choice(row, text, &level));
    *(rn_log_level *)field = (rn_log_level)level;
    return RN_OK;
}

static rn_status parse_threads(const option_row *row, const char *text, void *field) {
    (void)row;
    uint64_t count = 0;
    bool is_count = rn_parse_unsigned(text, strlen(text), &count) && count && count <= MOST_THREADS;
    if (!is_count && !rn_equal_ignoring_case(text, "auto"))
        return bad_value(rn_label_printf("a count from 1 to %d, or auto", MOST_THREADS).text, text);
    *(int *)field = (int)count;
    return RN_OK;
}

static rn_status parse_seed(const option_row *row, const char *text, void *field) {
    (void)row;
    uint64_t value;
    if (!rn_parse_unsigned(text, strlen(text), &value))
        return bad_value("a whole number below 2^64", text);
    *(rn_seed *)field = (rn_seed){true, value};
    return RN_OK;
}

static rn_status parse_bytes(const option_row *row, const char *text, void *field) {
    static const char *const units[] = {"|B", "K|KB|KiB", "M|MB|MiB", "G|GB|GiB", "T|TB|TiB"};
    (void)row;
    size_t length = strspn(text, "0123456789.");
    const char *unit = text + length + strspn(text + length, " ");
    size_t power = 0;
    while (power < RN_COUNT(units) && rn_choice_index(units[power], unit) < 0)
        power++;
    double bytes = 0;
    bool is_size = power < RN_COUNT(units) && rn_parse_number(text, length, &bytes);
    bytes *= (double)(UINT64_C(1) << 10 * power);
    if (!(is_size && bytes >= 1 && bytes < 0x1p64) && !rn_equal_ignoring_case(text, "none"))
        return bad_value("a size such as 1000000, 512M or 1.5GiB, or none", text);
    *(uint64_t *)field = (uint64_t)bytes;
    return RN_OK;
}

/* Steps over the next word of a list with commas or spaces. False at its end. */
static bool next_word(const char **text, rn_label *out) {
    *text += strspn(*text, ", ");
    size_t length = strcspn(*text, ", ");
    *out = rn_label_printf("%.*s", (int)RN_MIN(length, sizeof out->text), *text);
    *text += length;
    return length > 0;
}

static rn_status parse_libraries(const option_row *row, const char *text, void *field) {
    (void)row;
    unsigned bits = 0;
    if (rn_equal_ignoring_case(text, "none"))
        text = "";
    for (rn_label name; next_word(&text, &name);) {
        int index = rn_choice_index(RN_LIBRARY_NAMES, name.text);
        if (index < 0)
            return bad_value("some of " RN_LIBRARY_NAMES ", with commas", name.text);
        bits |= 1U << index;
    }
    *(unsigned *)field = bits;
    return RN_OK;
}

/* Steps over the next card of a list. A path, which has a '.' or a '/', ends only at a comma. */
static rn_status next_card(const char **text, rn_card *out) {
    size_t length = strcspn(*text, ",");
    bool is_path = strcspn(*text, "." RN_PATH_SEPARATORS) < length;
    rn_text word = {0};
    rn_text_append(&word, *text, is_path ? length : strcspn(*text, ", "));
    *text += word.length;
    int index = rn_choice_index(RN_CARD_NAMES, rn_text_chars(&word));
    rn_status status = rn_text_status(&word);
    if (!status && is_path)
        status = rn_card_load(word.chars, out);
    else if (!status && index < 0)
        status = bad_value("a count, or some of " RN_CARD_NAMES " or of cards' files, with commas",
                           rn_text_chars(&word));
    else if (!status)
        *out = rn_built_in_card(index);
    rn_text_release(&word);
    return status;
}

static rn_status parse_sim_gpus(const option_row *row, const char *text, void *field) {
    (void)row;
    uint64_t count = 0;
    bool is_count =
        rn_equal_ignoring_case(text, "none") || rn_parse_unsigned(text, strlen(text), &count);
    rn_sim_gpus gpus = {0};
    const char *rest = is_count ? "" : text;
    while (gpus.count < RN_MAX_GPUS && (uint64_t)gpus.count < count)
        gpus.cards[gpus.count++] = rn_built_in_card(0);
    while (*(rest += strspn(rest, ", ")) && gpus.count < RN_MAX_GPUS)
        RN_TRY(next_card(&rest, &gpus.cards[gpus.count++]));
    if (*rest || count > RN_MAX_GPUS)
        return bad_value(rn_label_printf("up to %d of " RN_CARD_NAMES, RN_MAX_GPUS).text, text);
    *(rn_sim_gpus *)field = gpus;
    return RN_OK;
}

static rn_status parse_visible_gpus(const option_row *row, const char *text, void *field) {
    (void)row;
    rn_visible_gpus gpus = {0};
    const char *rest = rn_equal_ignoring_case(text, "all") ? "" : text;
    for (rn_label word; next_word(&rest, &word);) {
        uint64_t ordinal;
        if (!rn_parse_unsigned(word.text, strlen(word.text), &ordinal) || ordinal > UINT8_MAX ||
            gpus.count == RN_MAX_GPUS || memchr(gpus.ordinals, (int)ordinal, (size_t)gpus.count))
            return bad_value(
                rn_label_printf("all, or up to %d different numbers, with commas", RN_MAX_GPUS)
                    .text,
                text);
        gpus.ordinals[gpus.count++] = (uint8_t)ordinal;
    }
    *(rn_visible_gpus *)field = gpus;
    return RN_OK;
}

static rn_status parse_path(const option_row *row, const char *text, void *field) {
    (void)row;
    char *copy = *text ? rn_strdup(text) : NULL;
    if (*text && !copy)
        return rn_out_of_memory();
    rn_free(*(char **)field);
    *(char **)field = copy;
    return RN_OK;
}

#define AT(field) offsetof(rn_options, field)
#define FLAG "true|false"

/* clang-format off */
static const option_row rows[] = {
    {{"threads", "N", "what affinity and the cgroup quota allow",
      "CPU threads; 1 starts no pool"},
     parse_threads, AT(devices.threads)},
    {{"log", "debug|info|warning|error|off", "warning",
      "The least serious lines to log"},
     parse_log_level, AT(devices.logger.level)},
    {{"log_device_placement", FLAG, "false",
      "Log one line for each op: where it runs, on what, and why"},
     parse_flag, AT(log_device_placement)},
    {{"soft_placement", FLAG, "true",
      "Fall back with a warning when a device request cannot be met; false makes it an error"},
     parse_flag, AT(soft_placement)},
    {{"placement", RN_PLACEMENT_NAMES, "gpu-first",
      "Where unpinned ops go: to the first GPU that can run them, or where the model says is fastest"},
     parse_choice, AT(placement)},
    {{"defer_gpu_start", FLAG, "true",
      "Let placement=cost keep work on the CPU until a GPU would have repaid its start"},
     parse_flag, AT(defer_gpu_start)},
    {{"sim_gpus", "N|CARDS", "none",
      "Simulated GPUs in place of real ones: a count, or some of t4,rtx3050,rtx4090,a100,h100 or cards' files"},
     parse_sim_gpus, AT(devices.sim_gpus)},
    {{"visible_gpus", "N,...|all", "all", "The GPUs to use, by CUDA's numbers; the first becomes GPU:0"},
     parse_visible_gpus, AT(devices.visible_gpus)},
    {{"library_path", "FOLDERS", "the usual places",
      "Folders to open CUDA libraries from, and then no others"},
     parse_path, AT(devices.library_path)},
    {{"sysroot", "FOLDER", "/",
      "Look for CUDA in the system that is installed under this folder"},
     parse_path, AT(devices.sysroot)},
    {{"disable", "LIBRARIES", "none",
      "Act as if these were missing: cuda,cublas,cudnn,curand,nvrtc,openblas"},
     parse_libraries, AT(devices.disabled)},
    {{"blas", RN_BLAS_NAMES, "auto",
      "What computes CPU matrix products; auto is OpenBLAS except where runnel is faster"},
     parse_choice, AT(devices.blas)},
    {{"cpu_kernels", RN_CPU_KERNELS_NAMES, "auto",
      "The CPU's kernels; auto is the widest that it can run"},
     parse_choice, AT(devices.cpu_kernels)},
    {{"winograd", FLAG, "true",
      "Let the CPU compute 3x3 convolutions by Winograd's method, which rounds differently"},
     parse_flag, AT(devices.winograd)},
    {{"memory_limit", "BYTES", "the machine's or the cgroup's memory",
      "The most host memory that a session takes for tensors"},
     parse_bytes, AT(devices.memory_limit)},
    {{"gpu_memory_limit", "BYTES", "all of it",
      "The most memory that a session takes on each GPU"},
     parse_bytes, AT(devices.gpu_memory_limit)},
    {{"tf32", FLAG, "false",
      "Let the GPU round the inputs of f32 products and convolutions to TF32"},
     parse_flag, AT(devices.tf32)},
    {{"gpu_replay", FLAG, "true",
      "Replay repeated GPU work as a CUDA graph"},
     parse_flag, AT(devices.gpu_replay)},
    {{"gpu_plain_kernels", FLAG, "false",
      "Turn off the GPU's fast paths, as if each had failed its known-answer check"},
     parse_flag, AT(devices.gpu_plain_kernels)},
    {{"seed", "N", "a new one for each session",
      "Seeds the random ops that have no seed of their own"},
     parse_seed, AT(seed)},
    {{"cache_dir", "FOLDER", "the user's cache",
      "Where compiled GPU kernels are kept; off keeps none"},
     parse_path, AT(devices.cache_dir)},
    {{"optimize", FLAG, "true",
      "Fold constants, merge repeated work, rewrite and fuse kernels, and reuse memory"},
     parse_flag, AT(optimize)},
    {{"constant_folding", FLAG, "true",
      "Compute once, while planning, what depends on no feed or variable"},
     parse_flag, AT(constant_folding)},
    {{"dump", "FOLDER", "none",
      "Write the IR after each pass, and the source of each generated GPU kernel, to this folder"},
     parse_path, AT(devices.dump)},
};
/* clang-format on */

static const rn_options defaults = {.devices.logger.level = RN_LOG_WARNING,
                                    .devices.winograd = true,
                                    .devices.gpu_replay = true,
                                    .soft_placement = true,
                                    .defer_gpu_start = true,
                                    .optimize = true,
                                    .constant_folding = true};

static void *field_of(const rn_options *options, const option_row *row) {
    return (char *)options + row->offset;
}

const rn_option_info *rn_option_at(size_t index) {
    return index < RN_COUNT(rows) ? &rows[index].info : NULL;
}

rn_status rn_options_create(rn_options **options) {
    RN_REQUIRE(options);
    *options = rn_alloc(sizeof **options);
    if (!*options)
        return rn_out_of_memory();
    **options = defaults;
    return RN_OK;
}

rn_status rn_options_set(rn_options *options, const char *key, const char *value) {
    RN_REQUIRE(options);
    RN_REQUIRE(key);
    RN_REQUIRE(value);
    rn_guess guess = {.typo = key};
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        rn_guess_offer(&guess, rows[i].info.key);
        if (strcmp(rows[i].info.key, key) != 0)
            continue;
        rn_float_mode host;
        rn_float_mode_enter(&host);
        rn_status status =
            rn_float_mode_leave(&host, rows[i].parse(&rows[i], value, field_of(options, &rows[i])));
        if (!status)
            options->set_explicitly |= 1U << i;
        return rn_annotate(status, "option '%s'", key);
    }
    return rn_fail(RN_NOT_FOUND, "there is no option '%s'%s", key, rn_guess_hint(&guess).text);
}

rn_status rn_options_set_log_callback(rn_options *options, rn_log_callback *callback,
                                      void *context) {
    RN_REQUIRE(options);
    options->devices.logger.callback = callback;
    options->devices.logger.context = context;
    return RN_OK;
}

void rn_options_free(rn_options *options) {
    for (size_t i = 0; options && i < RN_COUNT(rows); i++)
        if (rows[i].parse == parse_path)
            rn_free(*(char **)field_of(options, &rows[i]));
    rn_free(options);
}

static rn_status read_environment(const option_row *row, rn_options *options) {
    rn_label name = rn_label_printf("RUNNEL_%s", row->info.key);
    for (char *c = name.text; *c; c++)
        if (*c >= 'a' && *c <= 'z')
            *c = (char)(*c - 'a' + 'A');
    rn_arena arena = {0};
    const char *text;
    rn_status status = rn_system_variable(&arena, name.text, &text);
    if (!status && text)
        status = row->parse(row, text, field_of(options, row));
    rn_arena_release(&arena);
    return rn_annotate(status, "the environment variable %s", name.text);
}

static rn_status fill_resolved(const rn_options *given, rn_options *resolved) {
    *resolved = *given;
    for (size_t i = 0; i < RN_COUNT(rows); i++)
        if (rows[i].parse == parse_path)
            *(char **)field_of(resolved, &rows[i]) = NULL;
    for (size_t i = 0; i < RN_COUNT(rows); i++) {
        const option_row *row = &rows[i];
        const char *path = row->parse == parse_path ? *(char **)field_of(given, row) : NULL;
        if (path)
            RN_TRY(parse_path(row, path, field_of(resolved, row)));
        if (!(given->set_explicitly >> i & 1))
            RN_TRY(read_environment(row, resolved));
    }
    return RN_OK;
}

rn_status rn_options_resolve(const rn_options *options, rn_options **out) {
    rn_options *resolved;
    RN_TRY(rn_options_create(&resolved));
    rn_status status = fill_resolved(options ? options : &defaults, resolved);
    if (status)
        rn_options_free(resolved);
    else
        *out = resolved;
    return status;
}
