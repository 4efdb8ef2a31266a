/* runnel train: runs a model's update over its feeds, epoch after epoch. */

#include "cli/commands/train/trainer.h"

static cli_status train(const cli_call *call) {
    cli_trainer *trainer = cli_alloc(1, sizeof *trainer);
    cli_status status = cli_trainer_open(trainer, call);
    if (!status)
        status = cli_trainer_run(trainer);
    cli_trainer_release(trainer);
    rn_free(trainer);
    return status;
}

static const cli_flag flags[] = {
    {"step", "NAME", "The value that updates the variables, such as an optimiser's"},
    {"batch", "N", "Rows in a step, of all ranks together (default: all of them)"},
    {"epochs", "N", "The total to reach, counting those of the checkpoint (default: 1)"},
    {"max-steps", "N", "Stop sooner, at this total of steps"},
    {"shuffle", NULL, "Give each epoch a new order, from --seed (default: true)"},
    {"loss", "NAME", "The value to watch and plot (default: 'loss', or the step's own)"},
    {"fetch", "NAME", "Another value whose mean to report for each epoch"},
    {"validate", "NAME=VALUE", "Replace a feed, for a pass after each epoch that changes nothing"},
    {"checkpoint", "FILE", "Save here after each epoch and on Ctrl-C, and resume if it exists"},
    {"weights", "FILE", "Start from the weights of a safetensors file or a checkpoint"},
    {"metrics", "FILE", "Write a row of CSV for each epoch"},
    {"plot", "FILE", "Draw the loss as SVG"},
    CLI_FEED_FLAGS,
    {0},
};

const cli_command cli_train = {
    .name = "train",
    .operands = "MODEL",
    .summary = "Train a model's variables, alone or under mpirun",
    .details = "--feed, --step, --fetch and --validate may be repeated. The seed is 0 by default.\n"
               "An input 'training: bool[]' is fed true, and for validation false.\n\n"
               "  runnel train model.rnl --feed x=x.npy --feed y=y.npy --step step \\\n"
               "      --batch 100 --epochs 5 --checkpoint model.safetensors",
    .flags = flags,
    .takes_options = true,
    .run = train,
};
