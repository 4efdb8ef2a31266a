/* Parses a shared library's name and dependencies. It reads ELF and PE files on any system. */
#ifndef RN_BASE_LIBRARY_HEADERS_H
#define RN_BASE_LIBRARY_HEADERS_H

#include "base/platform/library.h"

typedef struct rn_library_headers {
    const char *own_name; /* the soname, or the name that a DLL exports under; "" if it has none */
    const char *needs;    /* its dependencies, with a space after each */
} rn_library_headers;

/* Accepts any bytes, and leaves "" for what it cannot parse. The strings live in the arena. */
rn_status rn_library_headers_read(const uint8_t *bytes, size_t size, rn_arena *arena,
                                  rn_library_headers *out);
/* Like rn_shared_inspect, for the bytes of a DLL for 64-bit Windows. */
rn_shared_flaw rn_dll_inspect(const uint8_t *bytes, size_t size);

#endif
