/* Logging: a line goes to the session's callback, or else to stderr. */
#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/platform/system.h"

static void print(rn_log_level level, const char *line) {
    static const char *const level_names[] = {"debug", "info", "warning", "error"};
    unsigned held = rn_system_hold_write_signals();
    fprintf(stderr, "runnel %s: %s\n", level_names[level], line);
    rn_system_drop_write_signals(held);
}

void rn_log(const rn_logger *logger, rn_log_level level, const char *format, ...) {
    if (level < logger->level)
        return;
    char line[RN_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (logger->callback)
        logger->callback(logger->context, level, line);
    else
        print(level, line);
}
