/* Draws the graph as SVG, with a greedy layered layout. Data flows down. Each device has a vertical
 * band, and the band for copies lies between the CPU's and the GPUs'. */
#include <string.h>

#include "base/unicode.h"
#include "cli/commands/place/scene.h"
#include "cli/io/escape.h"

enum { BOX_WIDTH = 148, BOX_HEIGHT = 38, COLUMN = 164, ROW = 56, MARGIN = 16, HEADER = 46 };
enum { CPU_BAND, COPY_BAND, MOST_COLUMNS = 3, LONGEST_NAME = 18 };

typedef struct cell {
    bool is_set;
    size_t band, row, column;
} cell;

typedef struct drawing {
    const cli_scene *scene;
    cell *cells; /* for each box */
    size_t band_count, row_count;
    size_t *columns; /* how many columns each band uses */
    bool *taken;     /* by row, band and column */
    size_t *full;    /* by row and band, how many rows from there down are known to be full */
} drawing;

static size_t band_of(const drawing *d, const cli_box *box) {
    if (!box->op)
        return COPY_BAND;
    size_t device = cli_device_index(d->scene->session, box->op->device);
    return device ? COPY_BAND + device : CPU_BAND;
}

static bool *is_taken(const drawing *d, cell c) {
    return &d->taken[(c.row * d->band_count + c.band) * MOST_COLUMNS + c.column];
}

static void assign_cell(drawing *d, size_t id, size_t row);

/* An input that has no cell yet is a copy or a source. It goes just above `row` if there is room.
 * Returns the first row below all of the inputs. */
static size_t assign_input_cells(drawing *d, const cli_box *box, bool only_copies, size_t row) {
    size_t below = row;
    for (const size_t *id = box->inputs; id < box->inputs + box->input_count; id++) {
        if (only_copies && !d->scene->boxes.items[*id].copy)
            continue;
        if (!d->cells[*id].is_set)
            assign_cell(d, *id, row ? row - 1 : 0);
        below = RN_MAX(below, d->cells[*id].row + 1);
    }
    return below;
}

/* Assigns a box a cell below its inputs and no higher than `row`, in the column of one if
 * possible. */
static void assign_cell(drawing *d, size_t id, size_t row) {
    const cli_box *box = &d->scene->boxes.items[id];
    cell c = {true, band_of(d, box), row, 0};
    d->cells[id] = c;
    for (size_t i = box->input_count; i-- > 0;) {
        const cell *input = &d->cells[box->inputs[i]];
        if (input->is_set && input->band == c.band && input->row + 1 >= c.row)
            c.column = input->column;
        if (input->is_set)
            c.row = RN_MAX(c.row, input->row + 1);
    }
    c.row = assign_input_cells(d, box, true, c.row);
    c.row = assign_input_cells(d, box, false, c.row);
    size_t first_row = c.row, *full = &d->full[first_row * d->band_count + c.band];
    for (size_t tried = *full * MOST_COLUMNS; *is_taken(d, c); tried++) {
        c.row = first_row + tried / MOST_COLUMNS;
        c.column = tried % MOST_COLUMNS;
    }
    *full = c.row - first_row;
    *is_taken(d, c) = true;
    d->cells[id] = c;
    d->columns[c.band] = RN_MAX(d->columns[c.band], c.column + 1);
    d->row_count = RN_MAX(d->row_count, c.row + 1);
}

static void assign_all_cells(drawing *d) {
    const cli_boxes *boxes = &d->scene->boxes;
    for (size_t id = 0; id < boxes->count; id++)
        if (boxes->items[id].op && boxes->items[id].input_count && !d->cells[id].is_set)
            assign_cell(d, id, 0);
    for (size_t id = 0; id < boxes->count; id++)
        if (!d->cells[id].is_set)
            assign_cell(d, id, 0);
}

static int band_left(const drawing *d, size_t band) {
    size_t left = 0;
    for (size_t i = 0; i < band; i++)
        left += d->columns[i] ? d->columns[i] * COLUMN + MARGIN : 0;
    return (int)left;
}

static int left_of(const drawing *d, cell c) {
    return band_left(d, c.band) + MARGIN + (int)c.column * COLUMN;
}

static int top_of(size_t row) {
    return HEADER + (int)row * ROW;
}

static void draw_band(const drawing *d, size_t band, rn_text *out) {
    size_t index = band == CPU_BAND ? 0 : band - COPY_BAND;
    const rn_device_info *device = rn_session_device(d->scene->session, 0, index);
    int left = band_left(d, band), width = band_left(d, band + 1) - left;
    bool is_bus = band == COPY_BAND;
    cli_text_printf(out, "<rect x='%d' width='%d' height='%d' fill='%s' opacity='.22'/>", left,
                    width, top_of(d->row_count), is_bus ? "#fff" : cli_device_colour(index));
    cli_text_printf(out, "<text class='name' x='%d' y='19'>%s</text><text x='%d' y='34'>",
                    left + width / 2, is_bus ? "copies" : device->name, left + width / 2);
    cli_escape_into(out, CLI_HTML, "%s</text>\n", index ? device->description : "");
}

/* A long edge would pass behind the boxes in between, so it runs in the gutter beside them. */
static void draw_edge(const drawing *d, size_t from, size_t to, rn_text *out) {
    cell a = d->cells[from], b = d->cells[to];
    int x1 = left_of(d, a) + BOX_WIDTH / 2, y1 = top_of(a.row) + BOX_HEIGHT;
    int x2 = left_of(d, b) + BOX_WIDTH / 2, y2 = top_of(b.row) - 2;
    bool crosses = a.band == COPY_BAND || b.band == COPY_BAND;
    cli_text_printf(out, "<path class='edge%s' data-from='%zu' data-to='%zu' d='M%d %d",
                    crosses ? " crossing" : "", from, to, x1, y1);
    if (b.row > a.row + 1) {
        int gutter = x1 + (x2 > x1 ? COLUMN : -COLUMN) / 2, turn = y2 - (ROW - BOX_HEIGHT) + 2;
        cli_text_printf(out, "Q%d %d %d %d", x1, y1 + 8, (x1 + gutter) / 2, y1 + 8);
        cli_text_printf(out, "T%d %dV%d", gutter, y1 + 16, turn - 6);
        cli_text_printf(out, "Q%d %d %d %d", gutter, turn + 6, (gutter + x2) / 2, turn + 6);
        cli_text_printf(out, "T%d %d'/>\n", x2, y2);
    } else {
        cli_text_printf(out, "C%d %d %d %d %d %d'/>\n", x1, y2, x2, y1 - 4, x2, y2);
    }
}

/* A long name is cut at its start, because its end is the most specific part. */
static void write_name(const char *name, rn_text *out) {
    const char *start = name + strlen(name);
    for (size_t length = 0; start > name && length < LONGEST_NAME;)
        length += !rn_utf8_is_continuation(*--start);
    cli_escape_into(out, CLI_HTML, start > name ? "&hellip;%s" : "%s", start);
}

static void draw_box(const drawing *d, size_t id, rn_text *out) {
    const cli_box *box = &d->scene->boxes.items[id];
    cell c = d->cells[id];
    const char *colour =
        box->op ? cli_device_colour(c.band == CPU_BAND ? 0 : c.band - COPY_BAND) : CLI_COPY_COLOUR;
    cli_text_printf(
        out,
        "<g class='box%s' data-id='%zu' tabindex='0' transform='translate(%d %d)'>"
        "<rect width='%d' height='%d' rx='6' fill='%s'/><text class='name' x='%d' y='16'>",
        box->op ? "" : " crossing", id, left_of(d, c), top_of(c.row), BOX_WIDTH, BOX_HEIGHT, colour,
        BOX_WIDTH / 2);
    write_name(box->op ? box->op->name : box->copy->tensor, out);
    cli_text_printf(out, "</text><text x='%d' y='31'>", BOX_WIDTH / 2);
    if (box->op)
        write_name(box->op->op, out);
    else
        cli_text_printf(out, "%s to %s", rn_bytes_label(box->copy->bytes).text,
                        cli_short_device(box->copy->to));
    cli_text_printf(out, "</text></g>\n");
}

void cli_scene_draw(const cli_scene *scene, rn_text *out) {
    const cli_boxes *boxes = &scene->boxes;
    drawing d = {.scene = scene,
                 .cells = cli_alloc(boxes->count, sizeof *d.cells),
                 .band_count = scene->device_count + 1};
    d.columns = cli_alloc(d.band_count, sizeof *d.columns);
    d.taken = cli_alloc((boxes->count + 1) * d.band_count, MOST_COLUMNS * sizeof *d.taken);
    d.full = cli_alloc((boxes->count + 1) * d.band_count, sizeof *d.full);
    assign_all_cells(&d);
    int width = band_left(&d, d.band_count);
    cli_text_printf(out,
                    "<svg viewBox='0 0 %d %d' width='%d' style='min-width:%dpx'>"
                    "<marker id='arrow' markerUnits='userSpaceOnUse' markerWidth='7' "
                    "markerHeight='8' refX='5' refY='4' orient='auto'>"
                    "<path d='M0 0L7 4L0 8z' fill='#56606b'/></marker>\n",
                    width, top_of(d.row_count), width, width * 2 / 3);
    for (size_t band = 0; band < d.band_count; band++)
        if (d.columns[band])
            draw_band(&d, band, out);
    for (size_t id = 0; id < boxes->count; id++)
        for (size_t i = 0; i < boxes->items[id].input_count; i++)
            draw_edge(&d, boxes->items[id].inputs[i], id, out);
    for (size_t id = 0; id < boxes->count; id++)
        draw_box(&d, id, out);
    cli_text_printf(out, "</svg>\n");
    rn_free(d.cells);
    rn_free(d.columns);
    rn_free(d.taken);
    rn_free(d.full);
}
