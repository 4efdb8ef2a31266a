/* im2col: the window of each output pixel in a slice becomes a row of a matrix, with zeros for the
 * padding. A thread moves V channels of one tap. Buffers: images, patches. */
extern "C" __global__ void __launch_bounds__(THREADS)
    write_patches(const rn_buffers b, const rn_patch_params p) {
    after_previous_kernel();
    Index pixel = thread_number();
    if (pixel >= (Index)p.count)
        return;
    const Index channel = pop_coordinate(pixel, p.vectors) * V;
    Index x = pop_coordinate(pixel, p.taps_across) * (Index)p.columns.dilation;
    Index y = pop_coordinate(pixel, p.taps_down) * (Index)p.rows.dilation;
    pixel += (Index)p.first_pixel;
    x += pop_coordinate(pixel, p.columns.output) * (Index)p.columns.stride -
         (Index)p.columns.pad_before;
    y += pop_coordinate(pixel, p.rows.output) * (Index)p.rows.stride - (Index)p.rows.pad_before;
    const Index height = (Index)p.rows.input, width = (Index)p.columns.input;
    Pack<T, V> cell = {};
    if (x >= 0 && x < width && y >= 0 && y < height)
        cell = load_pack<V>((const T *)b.at[0] +
                            ((pixel * height + y) * width + x) * (Index)p.channels + channel);
    store_pack((T *)b.at[1] + thread_number() * V, cell);
}
