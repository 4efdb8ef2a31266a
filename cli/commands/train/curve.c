/* A loss curve of bounded size: whenever it is full, it averages its points in pairs. */
#include "cli/commands/train/curve.h"

static int64_t samples_in_point(int64_t samples) {
    int64_t count = 1;
    while ((samples - 1) / count >= CLI_CURVE_POINTS)
        count *= 2;
    return count;
}

static cli_point interpolate(cli_point from, cli_point to, double fraction) {
    return (cli_point){from.step + (to.step - from.step) * fraction,
                       from.loss + (to.loss - from.loss) * fraction};
}

void cli_curve_add(cli_curve *curve, cli_point sample) {
    cli_point *points = curve->points;
    int64_t index = curve->samples++, width = samples_in_point(curve->samples);
    if (width > samples_in_point(index))
        for (size_t i = 0; i < CLI_CURVE_POINTS / 2; i++)
            points[i] = interpolate(points[2 * i], points[2 * i + 1], 0.5);
    cli_point *last = &points[index / width];
    int64_t earlier = index % width;
    *last = earlier ? interpolate(*last, sample, 1 / (double)(earlier + 1)) : sample;
}

size_t cli_curve_length(const cli_curve *curve) {
    if (!curve->samples)
        return 0;
    return (size_t)((curve->samples - 1) / samples_in_point(curve->samples)) + 1;
}
