/* What the command line asks of Windows. The program's manifest makes the functions that take char
 * take UTF-8, the C library's among them. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <psapi.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/io/native.h"

enum { LONGEST_PATH = 32768 };

static HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

/* The console is the shell's too, so its code page is put back. */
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
    for (size_t i = 0; i < CLI_COUNT(streams); i++)
        (void)_setmode(_fileno(streams[i]), _O_BINARY);
    old_code_page = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    atexit(restore_console);
    SetConsoleCtrlHandler(on_console_event, TRUE);
}

#ifdef __MINGW32__
/* A console's stream has no buffer, and then fwrite goes a byte at a time too. */
static bool write_at_once(FILE *stream, const char *text, int length) {
    if (!_isatty(_fileno(stream)))
        return fwrite(text, (size_t)length, 1, stream) == 1;
    return fflush(stream) == 0 && _write(_fileno(stream), text, (unsigned)length) >= 0;
}

/* MinGW's printf family writes a byte at a time, which on a console is slow and splits characters.
 * The linker puts this in the place of the function that they all call. */
int __wrap___mingw_vfprintf(FILE *stream, const char *format, va_list args) CLI_PRINTF(2, 0);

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
        free(text);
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

double cli_seconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

uint64_t cli_peak_memory(void) {
    PROCESS_MEMORY_COUNTERS usage;
    bool known = K32GetProcessMemoryInfo(GetCurrentProcess(), &usage, sizeof usage);
    return known ? usage.PeakWorkingSetSize : 0;
}

long cli_process_id(void) {
    return (long)GetCurrentProcessId();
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

/* ---- Libraries ---- */

/* As most programs load one: what it imports may be beside it, or on PATH. */
void *cli_library_open(const char *path, bool global, cli_text *out_reason) {
    (void)global;
    bool is_absolute = cli_path_is_absolute(path);
    HMODULE library = LoadLibraryExA(
        path, NULL, is_absolute ? LOAD_WITH_ALTERED_SEARCH_PATH : LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (library)
        return library;
    DWORD error = GetLastError();
    const char *meaning = error == ERROR_MOD_NOT_FOUND    ? "it, or a DLL that it needs, is missing"
                          : error == ERROR_PROC_NOT_FOUND ? "a DLL that it needs lacks a function"
                                                          : "Windows refuses it";
    cli_text_printf(out_reason, "%s (error %lu)", meaning, error);
    return NULL;
}

void *cli_library_symbol(void *library, const char *name) {
    return (void *)(uintptr_t)GetProcAddress(library, name);
}

/* ---- Files ---- */

static bool fail_with_errno(void) {
    DWORD error = GetLastError();
    errno = error == ERROR_FILE_NOT_FOUND || error == ERROR_PATH_NOT_FOUND     ? ENOENT
            : error == ERROR_ACCESS_DENIED || error == ERROR_SHARING_VIOLATION ? EACCES
                                                                               : EINVAL;
    return false;
}

cli_path_kind cli_path_kind_of(const char *path) {
    char full[MAX_PATH] = "";
    GetFullPathNameA(path, sizeof full, full, NULL);
    if (strncmp(full, "\\\\.\\", 4) == 0)
        return CLI_DEVICE; /* NUL, CON or a pipe */
    DWORD attributes = GetFileAttributesA(path);
    if (attributes != INVALID_FILE_ATTRIBUTES)
        return attributes & FILE_ATTRIBUTE_DIRECTORY ? CLI_FOLDER : CLI_FILE;
    fail_with_errno();
    return CLI_ABSENT;
}

char *cli_native_resolve(const char *path) {
    HANDLE file = CreateFileA(path, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE)
        return NULL;
    char *real = cli_alloc(LONGEST_PATH, 1), *start = real;
    if (!GetFinalPathNameByHandleA(file, real, LONGEST_PATH - 1, 0)) /* some drives cannot tell */
        GetFullPathNameA(path, LONGEST_PATH - 1, real, NULL);
    CloseHandle(file);
    if (strncmp(real, "\\\\?\\UNC\\", 8) == 0)
        *(start += 6) = '\\';
    else if (strncmp(real, "\\\\?\\", 4) == 0)
        start += 4;
    char *kept = cli_copy(start, strlen(start));
    free(real);
    return kept;
}

const char *cli_native_program(void) {
    static char path[LONGEST_PATH];
    GetModuleFileNameA(NULL, path, sizeof path - 1);
    return path;
}

/* Whether a folder's access list allows it shows only when a file is made. */
bool cli_native_may_write(const char *path, bool is_folder) {
    const int existence = 0, writing = 2;
    return cli_path_kind_of(path) == CLI_DEVICE ||
           _access(path, is_folder ? existence : writing) == 0;
}

FILE *cli_native_create(const char *path, const char *model) {
    (void)model; /* permissions come from the folder */
    int file = _open(path, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE);
    FILE *stream = file < 0 ? NULL : _fdopen(file, "wb");
    if (file >= 0 && !stream)
        _close(file);
    return stream;
}

bool cli_native_sync(FILE *file) {
    return _commit(_fileno(file)) == 0;
}

bool cli_native_truncate(FILE *file, long size) {
    return _chsize(_fileno(file), size) == 0;
}

/* A virus scanner or an indexer may hold either file for a moment. */
bool cli_native_rename(const char *from, const char *to) {
    for (DWORD pause_ms = 1; pause_ms <= 256; pause_ms *= 2) {
        if (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
            return true;
        fail_with_errno();
        if (errno != EACCES)
            break;
        Sleep(pause_ms);
    }
    return false;
}
