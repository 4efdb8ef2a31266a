/* Which outputs read which pixels of an image, for convolution, pooling and their gradients. A
 * cell is a pixel of the input, and a tap is a position within the window. */

/* A coordinate in the padded image. A window may be far larger than the image, so this is 64-bit
 * unless the generator has found that 32 will do. */
#if defined NARROW_REACH
typedef i32 Reach;
#else
typedef i64 Reach;
#endif

/* Along one axis, taps [first, end) of the window are inside the image; tap 0 is at `origin`. */
struct Taps {
    Reach origin, first, end;
};

DEVICE Reach taps_before(const rn_window_params &w, Reach distance) {
    if (distance <= 0)
        return 0;
    return smaller((Reach)w.size,
                   (Reach)w.dilation == 1 ? distance : (distance - 1) / (Reach)w.dilation + 1);
}

DEVICE Taps taps_of(const rn_window_params &w, Index output) {
    const Reach origin = output * (Reach)w.stride - (Reach)w.pad_before;
    return {origin, taps_before(w, -origin), taps_before(w, (Reach)w.input - origin)};
}

/* Calls visit(where its channels start, tap row, tap column) for each cell of a pixel. */
template <class Visit> DEVICE void each_cell(const rn_image_params &p, Index pixel, Visit visit) {
    const Taps columns = taps_of(p.columns, pop_coordinate(pixel, p.columns.output));
    const Taps rows = taps_of(p.rows, pop_coordinate(pixel, p.rows.output));
    for (Reach i = rows.first; i < rows.end; i++) {
        const Index line =
            pixel * (Index)p.rows.input + (Index)(rows.origin + i * (Reach)p.rows.dilation);
        for (Reach j = columns.first; j < columns.end; j++) {
            const Index x = (Index)(columns.origin + j * (Reach)p.columns.dilation);
            visit((line * (Index)p.columns.input + x) * (Index)p.channels, i, j);
        }
    }
}

/* How many cells each_cell visits. */
DEVICE Reach count_cells(const rn_image_params &p, Index pixel) {
    const Taps columns = taps_of(p.columns, pop_coordinate(pixel, p.columns.output));
    const Taps rows = taps_of(p.rows, pop_coordinate(pixel, p.rows.output));
    return (rows.end - rows.first) * (columns.end - columns.first);
}

/* Where the channels under one tap of a pixel start, or -1 in the padding. */
DEVICE Index cell_under(const rn_image_params &p, Index pixel, i64 i, i64 j) {
    const rn_window_params &rows = p.rows, &columns = p.columns;
    const i64 x = pop_coordinate(pixel, columns.output) * columns.stride - columns.pad_before +
                  j * columns.dilation;
    const i64 y =
        pop_coordinate(pixel, rows.output) * rows.stride - rows.pad_before + i * rows.dilation;
    if (x < 0 || x >= columns.input || y < 0 || y >= rows.input)
        return -1;
    return (Index)(((pixel * rows.input + y) * columns.input + x) * p.channels);
}

/* Along one axis, calls visit(output, tap) for each tap that reads the cell. */
template <class Visit> DEVICE void each_output(const rn_window_params &w, Index cell, Visit visit) {
    const Reach place = cell + (Reach)w.pad_before,
                spare = place - ((Reach)w.size - 1) * (Reach)w.dilation;
    if (place < 0)
        return;
    const Reach last = smaller(place / (Reach)w.stride, (Reach)w.output.by - 1);
#pragma unroll 1
    for (Reach output = spare > 0 ? (spare - 1) / (Reach)w.stride + 1 : 0; output <= last;
         output++) {
        const Reach distance = place - output * (Reach)w.stride;
        if ((Reach)w.dilation == 1)
            visit((Index)output, distance);
        else if (distance % (Reach)w.dilation == 0)
            visit((Index)output, distance / (Reach)w.dilation);
    }
}

/* Calls visit(pixel, tap row, tap column) for each output that reads a cell of the images. */
template <class Visit> DEVICE void each_reader(const rn_image_params &p, Index cell, Visit visit) {
    const Index width = (Index)p.columns.input, height = (Index)p.rows.input;
    const Index line = cell / width, first_row = line / height * (Index)p.rows.output.by;
    each_output(p.rows, line % height, [&](Index y, Reach i) {
        each_output(p.columns, cell % width, [&](Index x, Reach j) {
            visit((first_row + y) * (Index)p.columns.output.by + x, i, j);
        });
    });
}
