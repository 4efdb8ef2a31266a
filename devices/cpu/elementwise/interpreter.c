/* Runs a compiled program tile by tile. */
#include "devices/cpu/elementwise/program.h"
#include "devices/cpu/movement/copy.h"

/* Copies the input's values at `count` points from `first` on, as many rows at once as it can. */
static void collect(const rn_cpu_isa *isa, const rn_cpu_program_input *input, char *to,
                    const void *data, int64_t first, int64_t count) {
    int last = input->shape.rank - 1;
    int64_t width = input->shape.dims[last], height = last ? input->shape.dims[last - 1] : 1;
    rn_cpu_strided_2d from = {NULL, last ? input->view.strides[last - 1] : 0,
                              input->view.strides[last]};
    while (count > 0) {
        int64_t rows = 1, columns = RN_MIN(count, width - first % width);
        if (columns == width)
            rows = RN_MIN(count / width, height - first / width % height);
        from.data =
            rn_cpu_element(data, rn_view_position(&input->view, &input->shape, first), input->size);
        rn_cpu_copy_2d(isa, input->size, (rn_cpu_strided_2d){to, width, 1}, from, rows, columns);
        to = rn_cpu_element(to, rows * columns, input->size);
        first += rows * columns;
        count -= rows * columns;
    }
}

/* Where the tile's values of an input are. `held` is the point, within the input's period, that its
 * buffer starts at; only a run's last tile is shorter than those before it. */
static void *find_tile(const rn_cpu_program *program, const rn_cpu_program_input *input,
                       const void *data, char *workspace, int64_t first, int64_t count,
                       int64_t *held) {
    if (input->dense)
        return rn_cpu_element(data, input->view.offset + first, input->size);
    int last = input->shape.rank - 1;
    int64_t width = input->shape.dims[last], phase = first % input->period;
    if (input->view.strides[last] == 1 && first % width + count <= width)
        return rn_cpu_element(data, rn_view_position(&input->view, &input->shape, first),
                              input->size);
    char *buffer = workspace + input->buffer;
    if (*held != phase)
        collect(program->isa, input, buffer, data, first, count);
    *held = phase;
    return buffer;
}

/* Dense operands of the next tile. Each step asks for its share of them, so that memory works while
 * the loops do. */
typedef struct streams {
    int count;
    const char *next[RN_MAX_MAP_INPUTS + 1];
    size_t share[RN_MAX_MAP_INPUTS + 1];
} streams;

static void add_stream(streams *s, const rn_cpu_program *program, const void *tile, size_t size) {
    size_t bytes = (size_t)program->tile * size;
    s->next[s->count] = (const char *)tile + bytes;
    s->share[s->count++] = rn_align_up(bytes / (size_t)program->step_count, RN_CPU_CACHE_LINE);
}

static void find_streams(const rn_cpu_program *program, void *const *places, streams *out) {
    for (const rn_cpu_program_input *i = program->inputs;
         i < program->inputs + program->input_count; i++)
        if (i->dense)
            add_stream(out, program, places[i->slot], i->size);
    add_stream(out, program, places[RN_CPU_FIRST_OUTPUT], program->output_sizes[0]);
}

static void prefetch(streams *s) {
    for (int i = 0; i < s->count; i++) {
        const char *line = s->next[i], *end = line + s->share[i];
        for (s->next[i] = end; line < end; line += RN_CPU_CACHE_LINE)
            RN_PREFETCH(line);
    }
}

rn_fault rn_cpu_program_run(const rn_cpu_program *program, void *const *inputs,
                            void *const *outputs, char *workspace, int64_t first, int64_t end) {
    void *places[RN_CPU_MAX_REGISTERS];
    int64_t held[RN_MAX_MAP_INPUTS];
    for (int i = 0; i < RN_MAX_MAP_INPUTS; i++)
        held[i] = -1;
    for (int i = 0; i < program->other_count; i++) {
        const rn_cpu_program_register *other = &program->others[i];
        places[RN_CPU_FIRST_TEMPORARY + i] =
            other->constant ? other->constant : workspace + other->buffer;
    }
    rn_fault fault = RN_NO_FAULT;
    for (; first < end; first += program->tile) {
        int64_t count = RN_MIN(end - first, program->tile);
        for (int i = 0; i < program->input_count; i++) {
            const rn_cpu_program_input *input = &program->inputs[i];
            places[input->slot] =
                find_tile(program, input, inputs[input->slot], workspace, first, count, &held[i]);
        }
        for (int i = 0; i < program->output_count; i++)
            places[RN_CPU_FIRST_OUTPUT + i] =
                rn_cpu_element(outputs[i], first, program->output_sizes[i]);
        streams ahead;
        ahead.count = 0;
        if (program->streams && first + 4 * count <= end)
            find_streams(program, places, &ahead);
        for (int i = 0; i < program->step_count; i++) {
            const rn_cpu_program_step *step = &program->steps[i];
            const uint8_t *args = step->args;
            prefetch(&ahead);
            fault =
                rn_cpu_greater_fault(fault, step->loop(places[step->out], places[args[0]],
                                                       places[args[1]], places[args[2]], count));
        }
    }
    return fault;
}
