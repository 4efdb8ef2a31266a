/* Pools T by the maximum, or if AVERAGE by the mean. Buffers: images, output. */

template <class X> DEVICE bool is_above_lowest_finite(X) {
    return true;
}
DEVICE bool is_above_lowest_finite(f16 x) {
    return !(widen(x) <= -65504.0f);
}
DEVICE bool is_above_lowest_finite(f32 x) {
    return !(x <= -3.402823466e38f);
}
DEVICE bool is_above_lowest_finite(f64 x) {
    return !(x <= -3.402823466e38);
}

extern "C" __global__ void __launch_bounds__(THREADS)
    pool_points(const rn_buffers b, const rn_image_params p) {
    after_previous_kernel();
    T *out = (T *)b.at[1];
    EACH_POINT(point, p.count) {
        if (p.repair && is_above_lowest_finite(out[point]))
            continue;
        Index pixel = point, cells = 0;
        const T *images = (const T *)b.at[0] + pop_coordinate(pixel, p.out_channels);
        Wide largest = Limits<Wide>::lowest();
        f64 sum = 0;
        each_cell(p, pixel, [&](Index cell, i64, i64) {
            if (AVERAGE) {
                sum += (f64)widen(images[cell]);
                cells++;
            } else
                largest = op_MAX(largest, widen(images[cell]));
        });
        out[point] = AVERAGE ? cast<T>(sum / (f64)cells) : cast<T>(largest);
    }
}
