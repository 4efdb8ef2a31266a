/* The convolutions of T that cuDNN has no kernel for. Buffers: images, filter, output. */
extern "C" __global__ void __launch_bounds__(THREADS)
    convolve_points(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    const Index depth = (Index)p.group_channels, width = (Index)p.out_channels.by;
    EACH_POINT(point, p.count) {
        Index pixel = point;
        const Index channel = pop_coordinate(pixel, p.out_channels);
        const T *images = (const T *)b.at[0] + quotient(channel, p.group_out_channels) * depth;
        Wide sum = 0;
        each_cell(p, pixel, [&](Index cell, i64 i, i64 j) {
            const Index tap = (Index)(i * p.columns.size + j);
            const T *weights = (const T *)b.at[1] + tap * depth * width + channel;
            for (Index c = 0; c < depth; c++)
                sum += widen(images[cell + c]) * widen(weights[c * width]);
        });
        ((T *)b.at[2])[point] = cast<T>(sum);
    }
}
