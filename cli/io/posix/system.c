/* The command line's own system calls on POSIX. */
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#include "cli/io/native.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __APPLE__
#include <limits.h>
#include <mach-o/dyld.h>
#endif

void cli_system_start(void) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int cli_terminal_width(FILE *stream) {
    const char *kind = getenv("TERM");
    if (!isatty(fileno(stream)) || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    struct winsize size;
    return ioctl(fileno(stream), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

uint64_t cli_peak_memory(void) {
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) != 0)
        return 0;
#ifdef __APPLE__
    return (uint64_t)usage.ru_maxrss;
#else
    return (uint64_t)usage.ru_maxrss * 1024;
#endif
}

void cli_set_variable(const char *name, const char *value) {
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static void handle(int number, void (*handler)(int number)) {
    struct sigaction action = {.sa_flags = SA_RESTART};
    action.sa_handler = handler ? handler : SIG_DFL;
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

void cli_native_catch(void (*handler)(int number)) {
    handle(SIGINT, handler);
    handle(SIGTERM, handler);
}

void cli_native_delay(void (*action)(int unused)) {
    handle(SIGALRM, action);
    alarm(1);
}

void cli_native_end_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

/* Opening a loaded library again with RTLD_GLOBAL promotes it. */
void cli_make_symbols_global(const char *path) {
    dlopen(path, RTLD_NOW | RTLD_GLOBAL);
}

/* ---- Files ---- */

cli_path_kind cli_path_kind_of(const char *path) {
    struct stat info;
    if (stat(path, &info) != 0)
        return CLI_ABSENT;
    return S_ISREG(info.st_mode) ? CLI_FILE : S_ISDIR(info.st_mode) ? CLI_FOLDER : CLI_DEVICE;
}

const char *cli_program_path(void) {
#ifdef __APPLE__
    static char path[PATH_MAX];
    _NSGetExecutablePath(path, &(uint32_t){sizeof path});
    return path;
#else
    return "/proc/self/exe";
#endif
}

bool cli_native_may_write(const char *path, bool is_folder) {
    return access(path, is_folder ? W_OK | X_OK : W_OK) == 0;
}

bool cli_native_truncate(FILE *file, long size) {
    return ftruncate(fileno(file), size) == 0;
}
