/* Times contenders in turns, and takes medians. */
#include <stdlib.h>

#include "bench/clock.h"
#include "bench/gpu/measure.h"

enum { FEWEST_ROUNDS = 3, MOST_ROUNDS = 20000, MOST_CONTENDERS = 2 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Gives the number of rounds. Each round starts with another contender. */
static size_t take_turns(const contender *contenders, int count, double seconds,
                         double samples[][MOST_ROUNDS]) {
    size_t round = 0;
    for (double end = now() + seconds;
         round < MOST_ROUNDS && (round < FEWEST_ROUNDS || now() < end); round++)
        for (size_t turn = 0; turn < (size_t)count; turn++) {
            size_t i = (round + turn) % (size_t)count;
            double start = now();
            contenders[i].run(contenders[i].context);
            samples[i][round] = now() - start;
        }
    return round;
}

void race(contender *contenders, int count, double seconds) {
    static double samples[MOST_CONTENDERS][MOST_ROUNDS];
    if (count > MOST_CONTENDERS)
        die("too many contenders");
    /* A first run plans and compiles, and only the runs after it bring the GPU's clock up. */
    for (int i = 0; i < count; i++)
        contenders[i].run(contenders[i].context);
    take_turns(contenders, count, seconds / 4, samples);
    size_t rounds = take_turns(contenders, count, seconds, samples);
    for (int i = 0; i < count; i++) {
        qsort(samples[i], rounds, sizeof samples[i][0], ascending);
        contenders[i].median_seconds = samples[i][rounds / 2];
    }
}
