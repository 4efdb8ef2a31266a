/* Rewrites kernels and shared memory as C++, by passes over the tokens of preprocessed source. */
#include "tests/doubles/nvrtc/translate.h"

#include <stdlib.h>

#include "tests/doubles/machine/call.h"
#include "tests/doubles/nvrtc/tokens.h"

#define EXPORTED " __attribute__((visibility(\"default\")))"

static void copy(const char *from, const char *to, FILE *out) {
    fwrite(from, 1, (size_t)(to - from), out);
}

/* Copies the kernel whose __global__ ends at `at`, adds its dbl_kernel, and gives where it ends. */
static const char *copy_kernel(const char *at, FILE *out) {
    span name = {"", 0};
    span bounds = {"1024", 4};
    fputs(EXPORTED, out);
    for (const char *end; *at && *at != '('; at = end) {
        if (is_token(at, "__launch_bounds__")) {
            end = skip_brackets(at, '(', ')');
            bounds.start = at + strcspn(at, "(") + 1;
            bounds.length = (int)(end - 1 - bounds.start);
            continue;
        }
        end = next_token(at);
        if (is_word(*at))
            name = (span){at, (int)(end - at)};
        copy(at, end, out);
    }
    const char *end = skip_brackets(at, '(', ')');
    bool has_body = end[strcspn(end, "{;")] == '{';
    if (has_body)
        end = skip_brackets(end, '{', '}');
    copy(at, end, out);
    if (has_body)
        fprintf(out,
                " extern \"C\"" EXPORTED " constexpr ::dbl::kernel dbl_kernel_%.*s ="
                " ::dbl::entry<%.*s>::describe(\"%.*s\", %.*s);",
                name.length, name.start, name.length, name.start, name.length, name.start,
                bounds.length, bounds.start);
    return end;
}

static bool is_alignment(const char *at) {
    return is_token(at, "alignas") || is_token(at, "__attribute__");
}

/* Blocks run one at a time, so a static variable can serve them all. `at` is just after __shared__,
 * and an alignment that follows goes first, where C++ wants it. */
static const char *copy_static_shared(const char *at, FILE *out) {
    const char *end = is_alignment(skip_blanks(at)) ? skip_brackets(at, '(', ')') : at;
    copy(at, end, out);
    fputs(" static __attribute__((used))", out);
    return end;
}

/* `extern __shared__ TYPE NAME[]` becomes a pointer. `at` is just after __shared__. */
static const char *copy_dynamic_shared(const char *at, FILE *out) {
    if (is_alignment(skip_blanks(at)))
        at = skip_brackets(at, '(', ')');
    const char *bracket = at + strcspn(at, "[;");
    const char *name = bracket;
    while (name > at && is_word(name[-1]))
        name--;
    copy(at, name, out);
    fprintf(out, "*const %.*s = ::dbl::dynamic_shared()", (int)(bracket - name), name);
    return skip_brackets(bracket, '[', ']');
}

static void translate_statements(const char *text, int architecture, FILE *out) {
    for (const char *at = text, *end; *at; at = end) {
        end = next_token(at);
        if (is_token(at, "asm") || is_token(at, "__asm__"))
            end = translate_asm(end, architecture, out);
        else if (is_token(at, "extern") && is_token(skip_blanks(end), "__shared__"))
            end = copy_dynamic_shared(next_token(skip_blanks(end)), out);
        else if (is_token(at, "__shared__"))
            end = copy_static_shared(end, out);
        else
            copy(at, end, out);
    }
}

void translate_source(const char *text, int architecture, FILE *out) {
    char *plain = NULL;
    size_t size;
    FILE *first_pass = open_memstream(&plain, &size);
    DBL_MODELLED(first_pass, "the host is out of memory");
    translate_statements(text, architecture, first_pass);
    fclose(first_pass);
    for (const char *at = plain, *end; *at; at = end) {
        end = next_token(at);
        if (is_token(at, "__global__"))
            end = copy_kernel(end, out);
        else
            copy(at, end, out);
    }
    free(plain);
}
