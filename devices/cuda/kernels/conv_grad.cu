/* The gradients of the convolutions of T that cuDNN has no deterministic kernel for. */

/* Buffers: dy, filter, the gradient of the images. */
extern "C" __global__ void __launch_bounds__(THREADS)
    input_gradient_points(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    const Index depth = (Index)p.group_channels, width = (Index)p.out_channels.by;
    const Index group_width = (Index)p.group_out_channels.by;
    EACH_POINT(point, p.count) {
        const Index channel = point % (Index)p.channels, first = channel / depth * group_width;
        Wide sum = 0;
        each_reader(p, point / (Index)p.channels, [&](Index pixel, i64 i, i64 j) {
            const Index tap = (Index)(i * p.columns.size + j);
            const T *dy = (const T *)b.at[0] + pixel * width + first;
            const T *weights = (const T *)b.at[1] + (tap * depth + channel % depth) * width + first;
            for (Index k = 0; k < group_width; k++)
                sum += widen(dy[k]) * widen(weights[k]);
        });
        ((T *)b.at[2])[point] = cast<T>(sum);
    }
}

/* A point is an element of the filter, for one part of the pixels. Buffers: images, dy, sums. */
extern "C" __global__ void __launch_bounds__(THREADS)
    filter_gradient_parts(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    const Index depth = (Index)p.group_channels, width = (Index)p.out_channels.by;
    EACH_POINT(point, p.count * p.parts) {
        Index element = point % (Index)p.count;
        const Index out_channel = pop_coordinate(element, p.out_channels), tap = element / depth;
        const Index channel = quotient(out_channel, p.group_out_channels) * depth + element % depth;
        const i64 i = tap / p.columns.size, j = tap % p.columns.size;
        Wide sum = 0;
        for (Index pixel = point / (Index)p.count; pixel < p.pixels; pixel += (Index)p.parts) {
            const Index cell = cell_under(p, pixel, i, j);
            if (cell < 0)
                continue;
            sum += widen(((const T *)b.at[0])[cell + channel]) *
                   widen(((const T *)b.at[1])[pixel * width + out_channel]);
        }
        ((Wide *)b.at[2])[point] = sum;
    }
}

/* Buffers: sums, the gradient of the filter. */
extern "C" __global__ void __launch_bounds__(THREADS)
    filter_gradient_totals(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    EACH_POINT(point, p.count) {
        f64 total = 0;
        for (Index part = 0; part < p.parts; part++)
            total += (f64)((const Wide *)b.at[0])[part * (Index)p.count + point];
        ((T *)b.at[1])[point] = cast<T>(total);
    }
}
