/* The interface of the plugin librunnel_mpi. MPI implementations differ in their ABI, and most
 * machines have none, so nothing else links to MPI. */
#ifndef CLI_COMMANDS_TRAIN_MPI_PLUGIN_H
#define CLI_COMMANDS_TRAIN_MPI_PLUGIN_H

#include "runnel.h"

typedef struct cli_mpi_world {
    int rank, size;
    int neighbours; /* the ranks that run on the same processors, this one included */
} cli_mpi_world;

/* Each function returns 0, or MPI's error code. */
typedef struct cli_mpi {
    const char *version; /* RN_VERSION, which must stay the first member in every release */
    int (*start)(cli_mpi_world *world);
    /* An all-reduce that sums f32 or f64 in place. */
    int (*sum)(rn_dtype dtype, void *data, size_t count);
    /* Broadcasts from rank 0. */
    int (*broadcast)(void *data, size_t bytes);
    int (*finish)(void);
} cli_mpi;

/* The name of the library's one export, a cli_mpi. */
#define CLI_MPI_SYMBOL "runnel_mpi"

#endif
