/* A loss curve that takes the same memory however long training goes on. */
#ifndef CLI_COMMANDS_TRAIN_CURVE_H
#define CLI_COMMANDS_TRAIN_CURVE_H

#include "cli/common.h"

enum { CLI_CURVE_POINTS = 256 };

typedef struct cli_point {
    double step, loss;
} cli_point;

/* A zeroed curve is empty. Every point but the last is the mean of the same number of samples. */
typedef struct cli_curve {
    int64_t samples;
    cli_point points[CLI_CURVE_POINTS];
} cli_curve;

void cli_curve_add(cli_curve *curve, cli_point sample);
size_t cli_curve_length(const cli_curve *curve);

/* plot.c: appends an SVG picture. Either curve may be empty. */
void cli_plot(rn_text *svg, const char *title, const char *loss_name, const cli_curve *training,
              const cli_curve *validation);

#endif
