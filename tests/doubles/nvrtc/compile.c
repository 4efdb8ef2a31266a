/* Runs the host's C++ compiler on a program, between the prelude and a table of its kernels. */
#include "tests/doubles/nvrtc/compile.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/doubles/machine/hooks.h"
#include "tests/doubles/machine/image.h"

static const char prelude[] = {
#include "prelude.inc"
    0};

#define AS_WRAP(theirs, ours) ",--wrap=" #theirs
static const char *const preprocess[] = {DBL_CXX, "-xc++", "-std=c++17", "-nostdinc", "-E", NULL};
/* Unless they are hidden, g++ has all modules share the statics of inline functions. */
/* clang-format off */
static const char *const compile[] = {
    DBL_CXX, "-xc++-cpp-output", "-std=c++17", "-O1", "-w", "-pipe", "-fPIC", "-shared",
    "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics",
    "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-fno-strict-aliasing",
    "-fno-math-errno", "-ffp-contract=off", "-fno-sanitize-recover=all",
    ("-fsanitize=" DBL_SANITIZERS), ("-Wl,-s,-Bsymbolic" DBL_HOOKS(AS_WRAP)), NULL};
/* clang-format on */
#define EXPORTED " __attribute__((visibility(\"default\")))"

/* ---- Finding the kernels ---- */

static bool is_word(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

/* Skips one word, quoted literal or other character of preprocessed text. */
static const char *next_token(const char *at) {
    char first = *at++;
    while (is_word(first) && (is_word(*at) || (isdigit((unsigned char)first) && *at == '\'')))
        at++;
    if (first != '"' && first != '\'')
        return at;
    for (; *at && *at != first; at++)
        at += *at == '\\' && at[1];
    return at + (*at == first);
}

static bool is_token(const char *at, const char *word) {
    return strncmp(at, word, strlen(word)) == 0 && next_token(at) == at + strlen(word);
}

typedef struct span {
    const char *start;
    int length;
} span;

/* Skips to just after the bracket that closes the next `open`. */
static const char *skip_brackets(const char *at, char open, char close) {
    for (int depth = 0; *at; at = next_token(at)) {
        depth += (*at == open) - (*at == close);
        if (*at == close && depth == 0)
            return at + 1;
    }
    return at;
}

/* Copies the kernel whose __global__ ends at `at`, adds its dbl_kernel, and gives where it ends. */
static const char *copy_kernel(const char *at, FILE *out) {
    span name = {"", 0}, bounds = {"1024", 4};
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
        fwrite(at, 1, (size_t)(end - at), out);
    }
    const char *end = skip_brackets(at, '(', ')');
    bool has_body = end[strcspn(end, "{;")] == '{';
    if (has_body)
        end = skip_brackets(end, '{', '}');
    fwrite(at, 1, (size_t)(end - at), out);
    if (has_body)
        fprintf(out,
                " extern \"C\"" EXPORTED " constexpr ::dbl::kernel dbl_kernel_%.*s ="
                " ::dbl::entry<%.*s>::describe(\"%.*s\", %.*s);",
                name.length, name.start, name.length, name.start, name.length, name.start,
                bounds.length, bounds.start);
    return end;
}

static void describe_kernels(const char *path) {
    size_t size;
    char *text = dbl_read_file(path, &size), *described = NULL;
    FILE *out = open_memstream(&described, &size);
    DBL_MODELLED(text && out, "%s cannot be read", path);
    for (const char *at = text, *end; *at; at = end) {
        end = next_token(at);
        if (is_token(at, "__global__"))
            end = copy_kernel(end, out);
        else
            fwrite(at, 1, (size_t)(end - at), out);
    }
    fclose(out);
    dbl_write_file(path, described, size);
    free(described);
    free(text);
}

/* ---- Running the compiler ---- */

static bool run(const char *const *command, const char *input, const char *output,
                const char *log) {
    const char *arguments[DBL_COUNT(compile) + 3] = {0};
    size_t count = 0;
    for (; command[count]; count++)
        arguments[count] = command[count];
    memcpy(arguments + count, (const char *[]){input, "-o", output}, 3 * sizeof *arguments);

    /* The compiler gets only PATH, since other variables may preload a sanitizer or add headers. */
    char *path = dbl_format("PATH=%s:/usr/bin:/bin", getenv("PATH") ? getenv("PATH") : "/bin");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0666);
    pid_t child;
    int error =
        posix_spawn(&child, DBL_CXX, &actions, NULL, (char **)arguments, (char *[]){path, NULL});
    posix_spawn_file_actions_destroy(&actions);
    free(path);
    DBL_MODELLED(error == 0, "%s cannot be run: %s", DBL_CXX, strerror(error));
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

/* Builds the object at `path`. Returns NULL on success, and otherwise the compiler's log. */
static char *build(const char *text, const char *path) {
    enum { SOURCE, EXPANDED, OBJECT, LOG, FILE_COUNT };
    char *files[FILE_COUNT], *log = NULL;
    for (int i = 0; i < FILE_COUNT; i++)
        files[i] = dbl_format("%s.%d.%d", path, (int)getpid(), i);
    dbl_write_file(files[SOURCE], text, strlen(text));
    bool built = run(preprocess, files[SOURCE], files[EXPANDED], files[LOG]);
    if (built)
        describe_kernels(files[EXPANDED]);
    built = built && run(compile, files[EXPANDED], files[OBJECT], files[LOG]);
    size_t size;
    if (!built)
        log = dbl_read_file(files[LOG], &size);
    DBL_MODELLED(built ? rename(files[OBJECT], path) == 0 : log != NULL, "cannot make %s", path);
    for (int i = 0; i < FILE_COUNT; i++) {
        unlink(files[i]);
        free(files[i]);
    }
    return log;
}

char *compile_for_host(const char *source, size_t *out_size, char **out_log) {
    char *text = dbl_format("#line 1 \"prelude.cuh\"\n%s%s", prelude, source);
    uint64_t key = dbl_hash(text, strlen(text));
    for (size_t i = 0; compile[i]; i++)
        key = key * 31 + dbl_hash(compile[i], strlen(compile[i]));
    char *path = dbl_cache_path(key, ".compiled");
    *out_log = access(path, R_OK) == 0 ? NULL : build(text, path);
    char *object = dbl_read_file(path, out_size);
    free(path);
    free(text);
    return object;
}
