/* librunnel_mpi: the few calls of MPI that data-parallel training needs. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include "cli/commands/train/mpi/plugin.h"

#include <mpi.h>
#include <sched.h>

enum { LARGEST_COUNT = 1 << 27 }; /* MPI counts in ints */

/* A launcher binds ranks either to the same processors or to disjoint sets, so a set's first
 * processor identifies it. */
static int first_processor(void) {
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 0;
    for (size_t i = 0; i < CPU_SETSIZE; i++)
        if (CPU_ISSET(i, &allowed))
            return (int)i;
#endif
    return 0;
}

/* Until this returns, MPI's default error handler ends the job on any failure. */
static int start(cli_mpi_world *world) {
    int level;
    MPI_Comm machine, processors;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &world->rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world->size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_split(machine, first_processor(), 0, &processors);
    MPI_Comm_size(processors, &world->neighbours);
    MPI_Comm_free(&processors);
    MPI_Comm_free(&machine);
    return MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
}

static int next_count(size_t left) {
    return left < LARGEST_COUNT ? (int)left : LARGEST_COUNT;
}

static int sum(rn_dtype dtype, void *data, size_t count) {
    size_t width = dtype == RN_F64 ? sizeof(double) : sizeof(float);
    int error = MPI_SUCCESS;
    for (size_t done = 0; !error && done < count; done += LARGEST_COUNT)
        error = MPI_Allreduce(MPI_IN_PLACE, (char *)data + done * width, next_count(count - done),
                              dtype == RN_F64 ? MPI_DOUBLE : MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    return error;
}

static int broadcast(void *data, size_t bytes) {
    int error = MPI_SUCCESS;
    for (size_t done = 0; !error && done < bytes; done += LARGEST_COUNT)
        error =
            MPI_Bcast((char *)data + done, next_count(bytes - done), MPI_BYTE, 0, MPI_COMM_WORLD);
    return error;
}

const cli_mpi runnel_mpi = {RN_VERSION, start, sum, broadcast, MPI_Finalize};
