/* The doctor's child processes on Windows, which has no fork. The program is started again with the
 * same command line, and reads its probe from the environment. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <errno.h>
#include <stdlib.h>

#include "base/platform/system.h"
#include "cli/commands/doctor/host.h"
#include "cli/io/system.h"

enum { CHUNK_BYTES = 4096, LONGEST_PATH = 32768, PATIENCE_MS = 1000 };

static void (*const probes[])(const doctor_request *request, FILE *out) = {
    doctor_probe_session, doctor_probe_unmasked, doctor_probe_file, doctor_probe_start};
static const doctor_field file_fields[] = {FIELD_path, FIELD_file, FIELD_neighbours};

static rn_label variable_for(const char *key) {
    return rn_label_printf("RUNNEL_PROBE_%s", key);
}

static const char *given(const char *key) {
    const char *value = getenv(variable_for(key).text);
    return value ? value : "";
}

/* Writes a request to the environment, for a child to inherit. NULL removes it again. */
static void export_request(const doctor_request *request) {
    size_t index = 0;
    while (request && probes[index] != request->probe)
        index++;
    cli_set_variable(variable_for("number").text,
                     request ? rn_label_printf("%zu", index + 1).text : NULL);
    cli_set_variable(variable_for("disable").text, request ? request->disable : NULL);
    for (size_t i = 0; i < RN_COUNT(file_fields); i++)
        cli_set_variable(variable_for(doctor_field_name(file_fields[i])).text,
                         request ? doctor_get(request->file, file_fields[i]) : NULL);
}

static LONG WINAPI end_without_a_dialog(EXCEPTION_POINTERS *exception) {
    TerminateProcess(GetCurrentProcess(), exception->ExceptionRecord->ExceptionCode);
    return EXCEPTION_EXECUTE_HANDLER;
}

void doctor_child_serve(const doctor_context *context) {
    size_t index = strtoul(given("number"), NULL, 10) - 1;
    if (index >= RN_COUNT(probes))
        return;
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    SetUnhandledExceptionFilter(end_without_a_dialog);
    doctor_fact *file = doctor_new(context->evidence, KIND_file);
    for (size_t i = 0; i < RN_COUNT(file_fields); i++)
        doctor_set(file, file_fields[i], given(doctor_field_name(file_fields[i])));
    const char *disable = doctor_format(context->evidence, "%s", given("disable"));
    doctor_run_probe(&(doctor_request){context, probes[index], disable, file}, stdout);
    TerminateProcess(GetCurrentProcess(), 0); /* skips the exit handlers of whatever was loaded */
}

/* Returns a job object that kills the process when it is closed, even if the doctor itself is
 * killed. */
static HANDLE create_job_object(HANDLE process) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job_object = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(job_object, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job_object, process);
    return job_object;
}

int doctor_child_start(doctor_child *child, const doctor_request *request) {
    HANDLE reading, writing;
    if (!CreatePipe(&reading, &writing, NULL, 0))
        return EMFILE;
    SetHandleInformation(writing, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    STARTUPINFOW start = {.cb = sizeof start,
                          .dwFlags = STARTF_USESTDHANDLES,
                          .hStdOutput = writing,
                          .hStdError = writing};
    PROCESS_INFORMATION made;
    wchar_t *program = cli_alloc(LONGEST_PATH, sizeof *program), *line = _wcsdup(GetCommandLineW());
    GetModuleFileNameW(NULL, program, LONGEST_PATH - 1);
    export_request(request);
    bool started =
        line && CreateProcessW(program, line, NULL, NULL, TRUE, 0, NULL, NULL, &start, &made);
    int error = started ? 0 : GetLastError() == ERROR_ACCESS_DENIED ? EACCES : EAGAIN;
    export_request(NULL);
    free(line);
    rn_free(program);
    CloseHandle(writing);
    CloseHandle(started ? made.hThread : reading);
    if (started)
        *child = (doctor_child){(intptr_t)made.hProcess, (intptr_t)reading,
                                (intptr_t)create_job_object(made.hProcess)};
    return error;
}

/* An anonymous pipe cannot be waited on, so it is polled. */
bool doctor_child_read(doctor_child *child, double deadline, rn_text *output) {
    HANDLE pipe = (HANDLE)child->output;
    for (DWORD length = 0; rn_system_seconds() < deadline; Sleep(1)) {
        if (!PeekNamedPipe(pipe, NULL, 0, NULL, &length, NULL))
            return false;
        if (!length)
            continue;
        if (!ReadFile(pipe, cli_text_reserve(output, CHUNK_BYTES), CHUNK_BYTES, &length, NULL))
            return false;
        rn_text_commit(output, length);
        return true;
    }
    return false;
}

rn_label doctor_child_finish(doctor_child *child) {
    HANDLE process = (HANDLE)child->process;
    DWORD status = STILL_ACTIVE;
    if (WaitForSingleObject(process, PATIENCE_MS) == WAIT_OBJECT_0)
        GetExitCodeProcess(process, &status);
    else
        TerminateProcess(process, 1);
    CloseHandle((HANDLE)child->job_object);
    CloseHandle((HANDLE)child->output);
    CloseHandle(process);
    if (status == STILL_ACTIVE)
        return rn_label_printf("no status");
    if (status <= 255)
        return rn_label_printf("exit status %lu", status);
    return rn_label_printf("exception 0x%08lX%s", status,
                           status == EXCEPTION_ACCESS_VIOLATION ? " (access violation)" : "");
}
