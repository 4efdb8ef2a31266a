/* What the POSIX code for files shares. */
#ifndef RN_BASE_PLATFORM_POSIX_FILE_H
#define RN_BASE_PLATFORM_POSIX_FILE_H

#include "base/platform/native.h"

/* Builds the error "cannot VERB 'PATH': ..." from errno. */
rn_status rn_posix_file_error(const char *verb, const char *path);

#endif
