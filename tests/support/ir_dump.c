/* Reading the compiler's dumps back. */
#include "tests/support/ir_dump.h"

#include <stdio.h>
#include <string.h>

#include "base/platform/file.h"
#include "base/platform/library.h"
#include "base/text.h"

enum { MAX_PASSES = 30 };

static rn_label dump_folder;

const char *dumping_to(const char *folder, const char *settings) {
    static rn_label with_dump;
    dump_folder = rn_label_printf("%s", folder);
    /* An earlier build may have numbered its passes otherwise. */
    rn_arena arena = {0};
    rn_names names = {0};
    for (size_t i = rn_folder_names(&arena, folder, &names) ? 0 : names.count; i-- > 0;)
        remove(rn_path_join(&arena, folder, names.items[i]));
    rn_free(names.items);
    rn_arena_release(&arena);
    with_dump = rn_label_printf("%s dump=%s", settings, folder);
    return with_dump.text;
}

const char *ir_after(const char *pass) {
    static rn_text text;
    text.length = 0;
    for (int number = 1; number <= MAX_PASSES; number++) {
        rn_blob *blob;
        if (rn_blob_read(
                rn_label_printf("%s/plan1-%02d-%s.ir", dump_folder.text, number, pass).text, &blob))
            continue;
        rn_text_append(&text, (const char *)blob->bytes, blob->size);
        rn_blob_release(blob);
        return rn_text_chars(&text);
    }
    fail_test("there is no dump after '%s' in %s", pass, dump_folder.text);
}

static const char *short_name(const char *operation, const char *next_line) {
    static const char *const names[][2] = {{"convolution", "conv"},
                                           {"pooling", "pool"},
                                           {"normalize", "norm"},
                                           {"elementwise", "map"}};
    char first[16] = "";
    char second[16] = "";
    if (!strcmp(operation, "elementwise") &&
        sscanf(next_line, " r0 = %15s %*[^\n] %15s", first, second) == 2 &&
        !strcmp(first, "load") && !strcmp(second, "store"))
        return "move";
    for (size_t i = 0; i < RN_COUNT(names); i++)
        if (!strcmp(operation, names[i][0]))
            return names[i][1];
    return operation;
}

static bool is_among(const char *word, const char *words) {
    return rn_choice_index(words, word) >= 0;
}

const char *steps_after(const char *pass) {
    static rn_text brief;
    brief.length = 0;
    rn_text_printf(&brief, "%s", "");
    size_t group_indent = 0;
    const char *gap = "";
    for (const char *line = ir_after(pass), *next; *line; line = next) {
        next = strchr(line, '\n') + 1;
        size_t indent = strspn(line, " ");
        if (indent < group_indent) {
            rn_text_printf(&brief, ")");
            group_indent = 0;
        }
        char word[32] = "wait";
        bool is_wait = !strncmp(line + indent, "wait ", 5);
        bool defines = line[indent] == '%' || line[indent] == 'r';
        if (!is_wait && (!defines || sscanf(line, "%*[^=\n]= %31[a-z0-9_-]", word) != 1))
            continue;
        if (line[indent] == 'r') {
            if (word[0] >= 'a' && !is_among(word, "load|product|result|inf|nan"))
                rn_text_printf(&brief, "+%s", word);
        } else if (!strcmp(word, "group")) {
            rn_text_printf(&brief, "%s(", gap);
            group_indent = indent + 1;
            gap = "";
        } else if (!is_among(word, "input|constant|folded")) {
            rn_text_printf(&brief, "%s%s", gap, short_name(word, next));
            gap = " ";
        }
    }
    return rn_text_chars(&brief);
}
