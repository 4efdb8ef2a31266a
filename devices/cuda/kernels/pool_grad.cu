/* The gradient of a pool of T. Each element of the images collects from the windows that hold it,
 * so no two threads add to one. Buffers: dy, unless AVERAGE the images and the result, dx. */

DEVICE bool beats(Wide a, Wide b) {
    return a > b || (a != a && b == b);
}

/* Whether the cell at `at` is the first maximum of the pixel's window, in one channel. */
DEVICE bool wins(const rn_image_params &p, const T *images, Index pixel, Index at) {
    const Wide value = widen(images[at]);
    bool first = true;
    each_cell(p, pixel, [&](Index cell, i64, i64) {
        const Wide other = widen(images[cell]);
        if (cell < at ? !beats(value, other) : beats(other, value))
            first = false;
    });
    return first;
}

extern "C" __global__ void __launch_bounds__(THREADS)
    pool_gradient_points(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    const T *dy = (const T *)b.at[0], *images = (const T *)b.at[1], *result = (const T *)b.at[2];
    EACH_POINT(point, p.count) {
        Index cell = point;
        const Index channel = pop_coordinate(cell, p.out_channels);
        f64 sum = 0;
        each_reader(p, cell, [&](Index pixel, i64, i64) {
            const Index pooled = pixel * (Index)p.channels + channel;
            if (AVERAGE)
                sum += (f64)widen(dy[pooled]) / (f64)count_cells(p, pixel);
            else if (!(widen(images[point]) < widen(result[pooled])) &&
                     wins(p, images + channel, pixel, point - channel))
                sum += (f64)widen(dy[pooled]);
        });
        ((T *)b.at[AVERAGE ? 1 : 3])[point] = cast<T>(sum);
    }
}
