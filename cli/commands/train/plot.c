/* Drawing the loss curves as SVG. */
#include <math.h>

#include "cli/commands/train/curve.h"
#include "cli/io/escape.h"

enum { WIDTH = 720, HEIGHT = 420, LEFT = 76, RIGHT = WIDTH - 28, TOP = 48, BOTTOM = HEIGHT - 52 };
enum { MOST_MARKED_POINTS = 50, MOST_TICKS = 16 };

/* `low` and `high` are in units of the scale, so on a logarithmic axis they are exponents of
 * ten. */
typedef struct axis {
    double low, high, tick;
    bool logarithmic;
} axis;

typedef struct plot {
    rn_text *svg;
    axis steps, losses;
} plot;

/* Widens the range to ticks of 1, 2 or 5 times a power of ten. */
static axis round_axis(double low, double high, double least_tick) {
    double span = high > low ? high - low : fmax(fabs(high), 1);
    double rough = fmax(span / 7, least_tick), power = pow(10, floor(log10(rough)));
    double tick = power * (rough <= power       ? 1
                           : rough <= 2 * power ? 2
                           : rough <= 5 * power ? 5
                                                : 10);
    low = floor(low / tick) * tick;
    return (axis){low, fmax(ceil(high / tick) * tick, low + tick), tick, false};
}

static void choose_axes(plot *p, const cli_curve *const curves[2]) {
    double last_step = 1, least = INFINITY, most = -INFINITY;
    for (size_t c = 0; c < 2; c++) {
        for (size_t i = 0; i < cli_curve_length(curves[c]); i++) {
            cli_point point = curves[c]->points[i];
            last_step = fmax(last_step, point.step);
            least = fmin(least, point.loss);
            most = fmax(most, point.loss);
        }
    }
    if (least > most)
        least = most = 0;
    bool logarithmic = least > 0 && most > 100 * least;
    p->steps = round_axis(0, last_step, 1);
    p->losses = logarithmic ? round_axis(log10(least), log10(most), 1) : round_axis(least, most, 0);
    p->losses.logarithmic = logarithmic;
}

static double x_of(const plot *p, double step) {
    return LEFT + (RIGHT - LEFT) * step / p->steps.high;
}

static double y_of(const plot *p, double scaled) {
    return BOTTOM - (BOTTOM - TOP) * (scaled - p->losses.low) / (p->losses.high - p->losses.low);
}

static int count_ticks(const axis *a) {
    return (int)fmin(round((a->high - a->low) / a->tick) + 1, MOST_TICKS);
}

static double tick_at(const axis *a, int index) {
    return (round(a->low / a->tick) + index) * a->tick;
}

static void draw_grid(const plot *p) {
    for (int i = 0; i < count_ticks(&p->steps); i++) {
        double step = tick_at(&p->steps, i), x = x_of(p, step);
        cli_text_printf(p->svg,
                        "<path d=\"M%.1f %dV%d\" stroke=\"#e4e4e4\"/>"
                        "<text x=\"%.1f\" y=\"%d\">%.0f</text>\n",
                        x, TOP, BOTTOM, x, BOTTOM + 18, step);
    }
    for (int i = 0; i < count_ticks(&p->losses); i++) {
        double scaled = tick_at(&p->losses, i), y = y_of(p, scaled);
        cli_text_printf(p->svg,
                        "<path d=\"M%d %.1fH%d\" stroke=\"#e4e4e4\"/>"
                        "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g</text>\n",
                        LEFT, y, RIGHT, LEFT - 8, y + 4,
                        p->losses.logarithmic ? pow(10, scaled) : scaled);
    }
}

static void draw_curve(const plot *p, const cli_curve *curve, const char *name, const char *colour,
                       int legend_x) {
    size_t length = cli_curve_length(curve);
    if (!length)
        return;
    rn_text line = {0};
    cli_text_printf(p->svg, "<g fill=\"%s\">", colour);
    for (size_t i = 0; i < length; i++) {
        double loss = curve->points[i].loss;
        double x = x_of(p, curve->points[i].step),
               y = y_of(p, p->losses.logarithmic ? log10(loss) : loss);
        cli_text_printf(&line, "%s%.1f,%.1f", i ? " " : "", x, y);
        if (length <= MOST_MARKED_POINTS)
            cli_text_printf(p->svg, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\"/>", x, y);
    }
    cli_text_printf(
        p->svg,
        "\n<polyline points=\"%s\" fill=\"none\" stroke=\"%s\" stroke-width=\"1.5\"/>\n"
        "<text x=\"%d\" y=\"%d\" text-anchor=\"end\" font-weight=\"bold\">%s</text></g>\n",
        line.chars, colour, legend_x, TOP - 18, name);
    rn_text_release(&line);
}

void cli_plot(rn_text *svg, const char *title, const char *loss_name, const cli_curve *training,
              const cli_curve *validation) {
    plot p = {.svg = svg};
    choose_axes(&p, (const cli_curve *[]){training, validation});
    cli_text_printf(svg,
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                    "viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"12\" "
                    "text-anchor=\"middle\" fill=\"#333\">\n"
                    "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                    WIDTH, HEIGHT, WIDTH, HEIGHT);
    draw_grid(&p);
    cli_text_printf(svg, "<text x=\"%d\" y=\"%d\" text-anchor=\"start\" font-size=\"15\">", LEFT,
                    TOP - 18);
    cli_escape_into(svg, CLI_HTML, "%s</text>\n", title);
    cli_text_printf(svg, "<text x=\"%d\" y=\"%d\">step</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 12);
    cli_text_printf(svg, "<text transform=\"translate(18 %d) rotate(-90)\">", (TOP + BOTTOM) / 2);
    cli_escape_into(svg, CLI_HTML, "%s</text>\n", loss_name);
    draw_curve(&p, training, "training", "#0b66b2", validation->samples ? RIGHT - 90 : RIGHT);
    draw_curve(&p, validation, "validation", "#d55e00", RIGHT);
    cli_text_printf(svg, "</svg>\n");
}
