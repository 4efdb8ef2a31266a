/* The elementwise interpreter. It is vectorised as NumExpr is: each step runs one opcode over a
 * chunk of up to 512 elements, so dispatch costs one indirect call for a chunk, and the temporaries
 * stay in the L1 cache. For y = relu(x + b), where x is [1000, 64] and b is [64]:
 *
 *     register   holds, for each chunk
 *     x          a pointer into x, which is dense
 *     b          b repeated 8 times, gathered once into the workspace
 *     zero       512 zeros, filled in when the program was compiled
 *     t          a temporary in the workspace
 *     y          a pointer into y
 *
 *     for each of the 125 chunks:   t = ADD(x, b)
 *                                   y = MAX(t, zero)
 *
 * So a fused chain of any length reads and writes main memory once. */
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"

/* Copies an input's values at points [first, first + count) into a dense buffer, taking as many
 * rows at once as it can. It divides only to find the first point, and from there carries as an
 * odometer does. */
static void gather_chunk(const rn_cpu_isa *isa, const rn_cpu_program_input *input, char *to,
                         const void *data, int64_t first, int64_t count) {
    const int64_t *dims = input->shape.dims, *strides = input->view.strides;
    int last = input->shape.rank - 1;
    int64_t point[RN_MAX_RANK], position = input->view.offset, width = dims[last];
    for (int axis = last; axis >= 0; axis--) {
        point[axis] = axis ? first % dims[axis] : first;
        first = axis ? first / dims[axis] : 0;
        position += point[axis] * strides[axis];
    }
    while (count > 0) {
        int64_t rows = 1, columns = RN_MIN(count, width - point[last]), steps = columns;
        int axis = last;
        if (columns == width && last > 0) {
            axis = last - 1;
            rows = dims[axis] - point[axis];
            steps = rows = rows * width <= count ? rows : count / width;
        }
        rn_cpu_strided_2d from = {rn_cpu_element(data, position, input->size),
                                  last ? strides[last - 1] : 0, strides[last]};
        rn_cpu_copy_2d(isa, input->size, (rn_cpu_strided_2d){to, width, 1}, from, rows, columns);
        to = rn_cpu_element(to, rows * columns, input->size);
        count -= rows * columns;
        point[axis] += steps;
        position += steps * strides[axis];
        for (; axis > 0 && point[axis] == dims[axis]; axis--) {
            position += strides[axis - 1] - dims[axis] * strides[axis];
            point[axis] = 0;
            point[axis - 1]++;
        }
    }
}

/* Returns an input's values for one chunk: in place if they are adjacent, and otherwise gathered
 * into its buffer. `held_phase` is the point within the input's period at which the buffer starts,
 * so a repeating input is not gathered again. The buffer is never too short for that, since only
 * the last chunk can be shorter than the one before. */
static void *find_chunk(const rn_cpu_program *program, const rn_cpu_program_input *input,
                        const void *data, char *workspace, int64_t first, int64_t count,
                        int64_t *held_phase) {
    if (input->dense)
        return rn_cpu_element(data, input->view.offset + first, input->size);
    int64_t phase = 0;
    if (input->period > 1) {
        int last = input->shape.rank - 1;
        int64_t width = input->shape.dims[last], column = first % width;
        int64_t stride = input->view.strides[last];
        if (stride == 1 && column + count <= width) {
            int64_t position = input->period == width
                                   ? input->view.offset + column
                                   : rn_view_position(&input->view, &input->shape, first);
            return rn_cpu_element(data, position, input->size);
        }
        /* All the chunks within a run of one value are alike. */
        phase = (first - (stride == 0 && column + count <= width ? column : 0)) % input->period;
    }
    char *buffer = workspace + input->buffer;
    if (*held_phase != phase)
        gather_chunk(program->isa, input, buffer, data, first, count);
    *held_phase = phase;
    return buffer;
}

/* Prefetches the next chunk of each dense operand. Every step fetches an equal part, so that the
 * memory system stays busy while the loops compute. */
typedef struct prefetcher {
    int count;
    const char *next[RN_MAX_MAP_INPUTS + 1];
    size_t bytes_per_step[RN_MAX_MAP_INPUTS + 1];
} prefetcher;

/* Parts are rounded up to cache lines, so prefetching stops this far short of the end. */
enum { MIN_CHUNKS_LEFT = 4 };

static void add_operand(prefetcher *ahead, const rn_cpu_program *program, const void *chunk,
                        size_t size) {
    size_t bytes = (size_t)program->chunk_size * size;
    ahead->next[ahead->count] = (const char *)chunk + bytes;
    ahead->bytes_per_step[ahead->count] =
        rn_align_up(bytes / (size_t)program->step_count, RN_CPU_CACHE_LINE);
    ahead->count++;
}

static void start_prefetching(const rn_cpu_program *program, void *const *registers,
                              prefetcher *out) {
    const rn_cpu_program_input *end = program->inputs + program->input_count;
    for (const rn_cpu_program_input *input = program->inputs; input < end; input++)
        if (input->dense)
            add_operand(out, program, registers[input->slot], input->size);
    add_operand(out, program, registers[RN_CPU_FIRST_OUTPUT], program->output_sizes[0]);
}

static void prefetch(prefetcher *ahead) {
    for (int i = 0; i < ahead->count; i++) {
        const char *line = ahead->next[i], *end = line + ahead->bytes_per_step[i];
        ahead->next[i] = end;
        for (; line < end; line += RN_CPU_CACHE_LINE)
            RN_PREFETCH(line);
    }
}

rn_fault rn_cpu_program_run(const rn_cpu_program *program, void *const *inputs,
                            void *const *outputs, char *workspace, int64_t first, int64_t end) {
    void *registers[RN_CPU_MAX_REGISTERS];
    int64_t held_phase[RN_MAX_MAP_INPUTS];
    for (int i = 0; i < RN_MAX_MAP_INPUTS; i++)
        held_phase[i] = -1;
    for (int i = 0; i < program->temporary_count; i++) {
        const rn_cpu_program_register *temporary = &program->temporaries[i];
        registers[RN_CPU_FIRST_TEMPORARY + i] =
            temporary->constant ? temporary->constant : workspace + temporary->buffer;
    }
    rn_fault fault = RN_NO_FAULT;
    for (; first < end; first += program->chunk_size) {
        int64_t count = RN_MIN(end - first, program->chunk_size);
        for (int i = 0; i < program->input_count; i++) {
            const rn_cpu_program_input *input = &program->inputs[i];
            registers[input->slot] = find_chunk(program, input, inputs[input->slot], workspace,
                                                first, count, &held_phase[i]);
        }
        for (int i = 0; i < program->output_count; i++)
            registers[RN_CPU_FIRST_OUTPUT + i] =
                rn_cpu_element(outputs[i], first, program->output_sizes[i]);
        prefetcher ahead;
        ahead.count = 0;
        if (program->prefetches && first + MIN_CHUNKS_LEFT * count <= end)
            start_prefetching(program, registers, &ahead);
        for (int i = 0; i < program->step_count; i++) {
            const rn_cpu_program_step *step = &program->steps[i];
            const uint8_t *args = step->args;
            prefetch(&ahead);
            rn_fault found = step->loop(registers[step->out], registers[args[0]],
                                        registers[args[1]], registers[args[2]], count);
            fault = rn_cpu_greater_fault(fault, found);
        }
    }
    return fault;
}
