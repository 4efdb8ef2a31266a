/* The step of every sum of products. Kernels are compiled without contraction, so floats ask for
 * the fused instruction here. Integers wrap. */
template <class X> DEVICE X multiply_add(X a, X b, X sum) {
    return op_ADD(sum, op_MUL(a, b));
}
DEVICE f32 multiply_add(f32 a, f32 b, f32 sum) {
    return fmaf(a, b, sum);
}
DEVICE f64 multiply_add(f64 a, f64 b, f64 sum) {
    return fma(a, b, sum);
}
