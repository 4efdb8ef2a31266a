/* Runs the host's C++ compiler on a program, behind the prelude, and caches the result. */
#include "tests/doubles/nvrtc/compile.h"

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
#include "tests/doubles/machine/ptx.h"
#include "tests/doubles/nvrtc/translate.h"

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

static void translate_file(const char *path, int architecture) {
    size_t size;
    char *text = dbl_read_file(path, &size);
    char *translated = NULL;
    FILE *out = open_memstream(&translated, &size);
    DBL_MODELLED(text && out, "%s cannot be read", path);
    translate_source(text, architecture, out);
    fclose(out);
    dbl_write_file(path, translated, size);
    free(translated);
    free(text);
}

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
static char *build(const char *text, int architecture, const char *path) {
    enum { SOURCE, EXPANDED, OBJECT, LOG, FILE_COUNT };
    char *files[FILE_COUNT], *log = NULL;
    for (int i = 0; i < FILE_COUNT; i++)
        files[i] = dbl_format("%s.%d.%d", path, (int)getpid(), i);
    dbl_write_file(files[SOURCE], text, strlen(text));
    bool built = run(preprocess, files[SOURCE], files[EXPANDED], files[LOG]);
    if (built)
        translate_file(files[EXPANDED], architecture);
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

char *compile_for_host(const char *source, int architecture, size_t *out_size, char **out_log) {
    char *text = dbl_format("#define __CUDA_ARCH__ %d0\n#line 1 \"prelude.cuh\"\n%s%s",
                            architecture, prelude, source);
    uint64_t key = dbl_hash(text, strlen(text));
    for (size_t i = 0; compile[i]; i++)
        key = key * 31 + dbl_hash(compile[i], strlen(compile[i]));
    for (const dbl_instruction *each = dbl_instructions; each->form; each++)
        key = key * 31 + dbl_hash(each->form, strlen(each->form));
    char *path = dbl_cache_path(key, ".compiled");
    *out_log = access(path, R_OK) == 0 ? NULL : build(text, architecture, path);
    char *object = dbl_read_file(path, out_size);
    free(path);
    free(text);
    return object;
}
