/* The calling thread's last error message. */
#include "base/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char message[RN_MESSAGE_SIZE];

const char *rn_version(void) {
    return RN_VERSION;
}

const char *rn_error_message(void) {
    return message;
}

void rn_set_error(const char *format, ...) {
    char text[RN_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(message, text, strlen(text) + 1);
}

void rn_prefix_error(const char *format, ...) {
    char context[RN_MESSAGE_SIZE / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    rn_set_error("%s: %s", context, message);
}
