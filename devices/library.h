/* Opens the first copy of a library that works, and remembers what was wrong with the others. */
#ifndef RN_DEVICES_LIBRARY_H
#define RN_DEVICES_LIBRARY_H

#include "base/log.h"
#include "base/text.h"
#include "devices/library_search.h"

/* A function to bind, and the offset of its pointer in a struct of pointers. */
typedef struct rn_symbol {
    const char *name;
    size_t offset;
} rn_symbol;

/* The stage that an attempt to open a copy reached. */
typedef enum rn_library_stage {
    RN_STAGE_INSPECT,
    RN_STAGE_COMPANIONS,
    RN_STAGE_LOAD,
    RN_STAGE_ACCEPT,
    RN_STAGE_OPEN,
    RN_STAGE_SHADOWED /* not tried, as an earlier copy works */
} rn_library_stage;

typedef struct rn_library_attempt {
    rn_library_file file;
    rn_library_stage stage;
    rn_shared_flaw flaw;
    const char *version, *reason; /* "" if there is none */
} rn_library_attempt;

/* Empty when zeroed. */
typedef struct rn_library {
    rn_library_info info; /* its status is NULL until rn_library_open */
    RN_LIST(rn_library_attempt) attempts;
    rn_library_attempt *current;     /* the copy being tried, and then the one that is open */
    rn_shared *shared;               /* NULL unless it is open or being tried */
    RN_LIST(rn_shared *) companions; /* in the order of loading */
    rn_arena arena;
} rn_library;

/* A callback. If it fails, the current copy is rejected, with its message as the reason. */
typedef rn_status rn_library_step(void *context, rn_library *library);

typedef struct rn_library_request {
    const char *name;         /* as in the option `disable` */
    const char *const *files; /* bare file names, best first, ending with NULL */
    rn_search search;
    /* A path to try after every copy, or NULL. It need not be a file, as macOS keeps its own
     * libraries in a cache. */
    const char *last_resort;
    bool disabled;      /* by the option */
    const char *hazard; /* why it must not be loaded here all the same, or NULL; is not copied */
    rn_library_step *before_load; /* loads companions; may be NULL */
    rn_library_step *accept;      /* binds symbols, sets the version, checks that it works */
    void *context;
    const rn_logger *logger;
    rn_log_level missing_level, broken_level; /* for the log: no copy exists, or none works */
} rn_library_request;

/* Fills library->info, logs the outcome, and says whether it is open. Later calls do no work. */
bool rn_library_open(rn_library *library, const rn_library_request *request);
/* Frees the records. An open library stays loaded: it may have threads and exit handlers. */
void rn_library_release(rn_library *library);

/* ---- For the callbacks ---- */

/* Fills the function pointers in `table`. The failure names the first symbol that is missing. */
rn_status rn_library_bind(const rn_library *library, const rn_symbol *symbols, size_t count,
                          void *table);
void rn_library_set_version(rn_library *library, const char *format, ...) RN_PRINTF(2, 3);
/* These two load companions: files that the current copy will ask for by name. Loading them first
 * decides which it gets. This one loads all that match in its folder; `pattern` may hold a '*'. */
rn_status rn_library_load_beside(rn_library *library, const char *pattern, bool required);
/* This one loads the first valid copy that the search finds. */
rn_status rn_library_load_dependency(rn_library *library, const rn_search *search,
                                     const char *file);

#endif
