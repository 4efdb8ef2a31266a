/* The log of one session. */
#ifndef RN_BASE_LOG_H
#define RN_BASE_LOG_H

#include "base/status.h"

typedef struct rn_logger {
    rn_log_level level;
    rn_log_callback *callback; /* NULL means stderr */
    void *context;
} rn_logger;

void rn_log(const rn_logger *logger, rn_log_level level, const char *format, ...) RN_PRINTF(3, 4);

#endif
