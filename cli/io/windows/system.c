/* The command line's own system calls on Windows. The program's manifest sets the code page to
 * UTF-8, so the functions that take `char`, including the C library's, take UTF-8. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <psapi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "cli/io/native.h"

enum { LONGEST_PATH = 32768 };

static HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

/* The console belongs to the shell too, so its code page is restored at exit. */
static UINT old_code_page;

static void restore_console(void) {
    fflush(NULL);
    if (old_code_page)
        SetConsoleOutputCP(old_code_page);
}

typedef void signal_handler(int number);
static signal_handler *_Atomic interruption_handler;

/* Windows calls this on a thread of its own. */
static BOOL WINAPI on_console_event(DWORD event) {
    signal_handler *handler = interruption_handler;
    (handler ? handler : cli_native_end_by)(event == CTRL_C_EVENT ? SIGINT : SIGTERM);
    return TRUE;
}

void cli_system_start(void) {
    FILE *const streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < RN_COUNT(streams); i++)
        (void)_setmode(_fileno(streams[i]), _O_BINARY);
    old_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

#ifdef __MINGW32__
/* A console's stream is unbuffered, so fwrite would also write it one byte at a time. */
static bool write_at_once(FILE *stream, const char *text, int length) {
    if (!_isatty(_fileno(stream)))
        return fwrite(text, (size_t)length, 1, stream) == 1;
    return fflush(stream) == 0 && _write(_fileno(stream), text, (unsigned)length) >= 0;
}

/* MinGW's printf family writes one byte at a time, which on a console is slow and splits UTF-8
 * characters. The linker substitutes this for the function that they all call. */
int __wrap___mingw_vfprintf(FILE *stream, const char *format, va_list args) RN_PRINTF(2, 0);

int __wrap___mingw_vfprintf(FILE *stream, const char *format, va_list args) {
    char few[1024];
    va_list again;
    va_copy(again, args);
    int length = vsnprintf(few, sizeof few, format, args);
    char *text = length < (int)sizeof few ? few : cli_alloc((size_t)length + 1, 1);
    if (text != few)
        vsnprintf(text, (size_t)length + 1, format, again);
    va_end(again);
    if (length > 0 && !write_at_once(stream, text, length))
        length = -1;
    if (text != few)
        rn_free(text);
    return length;
}
#endif

int cli_terminal_width(FILE *stream) {
    HANDLE console = handle_of(stream);
    CONSOLE_SCREEN_BUFFER_INFO screen;
    DWORD mode;
    bool takes_codes = GetConsoleMode(console, &mode) &&
                       SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) &&
                       GetConsoleScreenBufferInfo(console, &screen);
    return takes_codes ? screen.srWindow.Right - screen.srWindow.Left + 1 : 0;
}

uint64_t cli_peak_memory(void) {
    PROCESS_MEMORY_COUNTERS usage;
    bool known = K32GetProcessMemoryInfo(GetCurrentProcess(), &usage, sizeof usage);
    return known ? usage.PeakWorkingSetSize : 0;
}

void cli_set_variable(const char *name, const char *value) {
    _putenv_s(name, value ? value : "");
}

void cli_native_catch(void (*handler)(int number)) {
    interruption_handler = handler;
}

void cli_native_delay(void (*action)(int unused)) {
    Sleep(1000);
    action(0);
}

void cli_native_end_by(int number) {
    (void)number;
    if (old_code_page)
        SetConsoleOutputCP(old_code_page);
    TerminateProcess(GetCurrentProcess(), CONTROL_C_EXIT);
}

/* Windows has no global symbols: every import names its DLL. */
void cli_make_symbols_global(const char *path) {
    (void)path;
}

/* ---- Files ---- */

static int errno_of(DWORD error) {
    if (error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND)
        return ENOENT;
    return error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION ? EACCES : EINVAL;
}

cli_path_kind cli_path_kind_of(const char *path) {
    char full[MAX_PATH] = "";
    GetFullPathNameA(path, sizeof full, full, NULL);
    if (strncmp(full, "\\\\.\\", 4) == 0)
        return CLI_DEVICE; /* NUL, CON or a pipe */
    DWORD attributes = GetFileAttributesA(path);
    if (attributes != INVALID_FILE_ATTRIBUTES)
        return attributes & FILE_ATTRIBUTE_DIRECTORY ? CLI_FOLDER : CLI_FILE;
    errno = errno_of(GetLastError());
    return CLI_ABSENT;
}

const char *cli_program_path(void) {
    static char path[LONGEST_PATH];
    GetModuleFileNameA(NULL, path, sizeof path - 1);
    return path;
}

/* For a folder this checks only existence, because its ACL applies only when a file is created. */
bool cli_native_may_write(const char *path, bool is_folder) {
    const int existence = 0, writing = 2;
    return cli_path_kind_of(path) == CLI_DEVICE ||
           _access(path, is_folder ? existence : writing) == 0;
}

bool cli_native_truncate(FILE *file, long size) {
    return _chsize(_fileno(file), size) == 0;
}
