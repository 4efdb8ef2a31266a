/* Runs a map's Program at WIDTH neighbouring points. */
template <int WIDTH>
DEVICE void map_pack(const Program &program, const rn_buffers &b, Index point) {
    Program::Values<WIDTH> values;
    program.load(b, point, 0, values);
    program.compute(b, values);
    program.store(b, point, values);
}
