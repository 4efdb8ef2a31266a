/* The doctor's system calls on POSIX. */
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#include "cli/commands/doctor/host.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "base/platform/system.h"

enum { CHUNK_BYTES = 4096 };

extern char **environ;

const char *doctor_host_system(void) {
#ifdef __APPLE__
    return "macos";
#else
    return "linux";
#endif
}

char *const *doctor_host_variables(void) {
    return environ;
}

uint64_t doctor_host_address_limit(void) {
    struct rlimit limit;
    bool limited = getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return limited ? limit.rlim_cur : 0;
}

void doctor_host_cards(doctor_evidence *evidence) {
    (void)evidence;
}

/* ---- Files ---- */

const char *doctor_read_link(doctor_evidence *evidence, const char *path) {
    char target[CHUNK_BYTES];
    ssize_t length = readlink(path, target, sizeof target);
    return length > 0 ? doctor_format(evidence, "%.*s", (int)length, target) : "";
}

void doctor_try_device(const char *path, doctor_fact *fact) {
    struct stat info;
    if (stat(path, &info) != 0) {
        doctor_set(fact, FIELD_access, "absent");
        return;
    }
    int file = open(path, O_RDWR | O_NONBLOCK), error = file < 0 ? errno : 0;
    if (file >= 0)
        close(file);
    doctor_set(fact, FIELD_access,
               !error            ? "ok"
               : error == EACCES ? "denied"
               : error == EPERM  ? "forbidden"
                                 : strerror(error));
    const struct group *group = getgrgid(info.st_gid);
    if (group)
        doctor_set(fact, FIELD_group, group->gr_name);
    else
        doctor_setf(fact, FIELD_group, "%lu", (unsigned long)info.st_gid);
    doctor_setf(fact, FIELD_mode, "%04o", (unsigned)info.st_mode & 0777U);
}

/* ---- Child processes ---- */

/* The doctor itself loads no library and starts no thread, so a fork of it is a fresh process. */
int doctor_child_start(doctor_child *child, const doctor_request *request) {
    int ends[2];
    if (pipe(ends) != 0)
        return errno;
    fflush(NULL);
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the child's status would be lost */
    pid_t process = fork();
    if (process == 0) {
#ifdef __linux__
        prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        close(ends[0]);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        FILE *out = fdopen(ends[1], "w");
        if (out)
            doctor_run_probe(request, out);
        _exit(!out); /* skips the exit handlers of whatever was loaded */
    }
    int error = process < 0 ? errno : 0;
    close(ends[1]);
    if (error)
        close(ends[0]);
    *child = (doctor_child){.process = process, .output = ends[0]};
    return error;
}

void doctor_child_serve(const doctor_context *context) {
    (void)context;
}

bool doctor_child_read(doctor_child *child, double deadline, rn_text *output) {
    for (double left; (left = deadline - rn_system_seconds()) > 0;) {
        struct pollfd watch = {.fd = (int)child->output, .events = POLLIN};
        if (poll(&watch, 1, (int)(RN_MIN(left, 1) * 1000) + 1) <= 0)
            continue;
        ssize_t length = read(watch.fd, cli_text_reserve(output, CHUNK_BYTES), CHUNK_BYTES);
        if (length > 0)
            rn_text_commit(output, (size_t)length);
        return length > 0;
    }
    return false;
}

/* A process that is stuck inside a driver cannot even be killed, so the wait is limited too. */
rn_label doctor_child_finish(doctor_child *child) {
    pid_t process = (pid_t)child->process, ended = 0;
    int status = 0;
    kill(process, SIGKILL);
    close((int)child->output);
    for (double deadline = rn_system_seconds() + 1; rn_system_seconds() < deadline;
         poll(NULL, 0, 1))
        if ((ended = waitpid(process, &status, WNOHANG)) != 0)
            break;
    if (ended != process)
        return rn_label_printf("no status");
    if (WIFEXITED(status))
        return rn_label_printf("exit status %d", WEXITSTATUS(status));
    return rn_label_printf("signal %d (%s)", WTERMSIG(status), strsignal(WTERMSIG(status)));
}
