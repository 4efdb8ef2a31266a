/* The process group of data-parallel training under mpirun or srun. */
#include "cli/commands/train/group.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/library.h"
#include "base/platform/system.h"
#include "cli/io/files.h"
#include "cli/io/system.h"

/* The environment variables that Open MPI's launcher, MPICH's and Slurm's srun set. The others may
 * be started by srun, so it comes last. */
static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS",
                                    NULL};
static const char *const local_ranks[] = {"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
                                          "SLURM_LOCALID", NULL};

/* The number in the first of the variables that is set, or 0. */
static int64_t number_in(const char *const *variables) {
    const char *text = NULL;
    while (*variables && !text)
        text = getenv(*variables++);
    int64_t number = 0;
    return text && cli_parse_count(text, &number) ? number : 0;
}

/* Gives each rank one GPU. If the user has listed GPUs, the ranks take them round-robin. */
static void choose_gpu(int64_t local_rank) {
    const char *variable = "CUDA_VISIBLE_DEVICES", *list = getenv(variable);
    rn_label chosen = rn_label_printf("%" PRId64, local_rank);
    if (list) {
        int64_t count = 1;
        for (const char *at = list; *at; at++)
            count += *at == ',';
        for (int64_t i = 0; i < local_rank % count; i++)
            list += strcspn(list, ",") + 1;
        chosen = rn_label_printf("%.*s", (int)strcspn(list, ","), list);
    }
    cli_set_variable(variable, chosen.text);
}

static cli_status divide_threads(const cli_call *call, int neighbours) {
    if (*cli_option(call, "threads"))
        return CLI_DONE;
    rn_label threads = rn_label_printf("%d", RN_MAX(rn_system_processors() / neighbours, 1));
    return cli_check(rn_options_set(call->options, "threads", threads.text));
}

/* The plugin is installed at CLI_MPI_PATH from this program's folder. If it is not there, the
 * system's loader searches for it, but on Windows only this program's folder is safe to try. */
static rn_status load_plugin(rn_arena *arena, const cli_mpi **out) {
    const char *program = cli_path_resolve(arena, cli_program_path());
    const char *folder = cli_require(rn_path_folder(arena, program));
    const char *path = cli_require(rn_path_join(arena, folder, CLI_MPI_PATH));
    if (!cli_path_exists(path))
        path = cli_require(rn_path_join(arena, RN_WINDOWS ? folder : "", rn_path_file_name(path)));
    rn_shared *library;
    RN_TRY(rn_shared_load(path, &library));
    cli_make_symbols_global(path); /* MPI loads plugins of its own, which need its symbols */
    rn_function *symbol = rn_shared_function(library, CLI_MPI_SYMBOL);
    if (!symbol)
        return rn_fail(RN_UNAVAILABLE, "%s lacks the symbol %s", path, CLI_MPI_SYMBOL);
    const cli_mpi *mpi;
    memcpy(&mpi, &symbol, sizeof mpi); /* the symbol is data, not a function */
    if (strcmp(mpi->version, RN_VERSION) != 0)
        return rn_fail(RN_UNAVAILABLE, "it is of another version of runnel");
    *out = mpi;
    return RN_OK;
}

static cli_status open_mpi(cli_group *group, int64_t size) {
    rn_arena arena = {0};
    rn_status status = load_plugin(&arena, &group->mpi);
    rn_arena_release(&arena);
    if (!status)
        return CLI_DONE;
    return cli_fail("training as one of %" PRId64 " ranks needs librunnel_mpi, which cannot be "
                    "opened: %s. Install MPI (Debian: libopenmpi-dev), then build runnel again",
                    size, rn_error_message());
}

static cli_status check_mpi(int error) {
    return error ? cli_fail("MPI failed with error code %d", error) : CLI_DONE;
}

static cli_status start_mpi(cli_group *group, cli_call *call, int64_t size) {
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ); /* so that the ranks' lines do not run into each other */
    CLI_TRY(open_mpi(group, size));
    choose_gpu(number_in(local_ranks));
    cli_mpi_world world;
    CLI_TRY(check_mpi(group->mpi->start(&world)));
    if (world.size != size)
        return cli_fail("%" PRId64 " ranks were started, but MPI sees %d; use the mpirun of the "
                        "MPI that runnel was built with, or give srun its --mpi, such as pmix",
                        size, world.size);
    group->rank = world.rank;
    group->size = world.size;
    call->quiet |= world.rank != 0;
    if (world.rank)
        CLI_TRY(cli_check(rn_options_set(call->options, "log", "error")));
    return divide_threads(call, world.neighbours);
}

cli_status cli_group_start(cli_group *group, cli_call *call) {
    *group = (cli_group){.size = 1};
    int64_t size = number_in(sizes);
    return size > 1 ? start_mpi(group, call, size) : CLI_DONE;
}

static int average(void *context, rn_dtype dtype, void *data, size_t count) {
    const cli_group *group = context;
    if (dtype == RN_F64)
        for (size_t i = 0; i < count; i++)
            ((double *)data)[i] /= group->size;
    else
        for (size_t i = 0; i < count; i++)
            ((float *)data)[i] /= (float)group->size;
    return group->mpi->sum(dtype, data, count);
}

static int broadcast(void *context, void *data, size_t bytes) {
    return ((const cli_group *)context)->mpi->broadcast(data, bytes);
}

cli_status cli_group_join(cli_group *group, rn_session *session) {
    if (!group->mpi)
        return CLI_DONE;
    double with_gpu = rn_session_device(session, 0, 1) != NULL;
    CLI_TRY(cli_group_sum(group, &with_gpu, 1));
    if (!group->rank && with_gpu > 0 && with_gpu < group->size)
        cli_say(RN_LOG_WARNING,
                "only %.0f of the %d ranks have a GPU; start one rank for each GPU, or list those "
                "to share in CUDA_VISIBLE_DEVICES",
                with_gpu, group->size);
    return cli_check(
        rn_session_join(session, &(rn_collective){group->rank, group, average, broadcast}));
}

cli_status cli_group_sum(const cli_group *group, double *numbers, size_t count) {
    return check_mpi(group->mpi ? group->mpi->sum(RN_F64, numbers, count) : 0);
}

cli_status cli_group_broadcast(const cli_group *group, void *data, size_t bytes) {
    return check_mpi(group->mpi ? group->mpi->broadcast(data, bytes) : 0);
}

void cli_group_finish(const cli_group *group) {
    if (group->mpi)
        group->mpi->finish();
}
