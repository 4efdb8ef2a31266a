/* Finds the functions of one byte in elementwise code, and tabulates them with the reference
 * kernel. Also the method for a map that is nothing else. */
#include "devices/cpu/integer/lookup.h"

#include <string.h>

#include "ops/reference.h"
#include "ops/view.h"

_Static_assert(RN_MAX_CODE <= 64, "a set of registers is a u64");

static const double nanoseconds_per_point = 0.3;

static uint64_t bit(int reg) {
    return UINT64_C(1) << reg;
}

static uint64_t arguments_of(const rn_instr *instr) {
    uint64_t set = 0;
    for (int i = 0; i < rn_opcodes[instr->opcode].arity; i++)
        set |= bit(instr->args[i]);
    return set;
}

static bool holds_byte(const rn_instr *instr) {
    return instr->opcode != RN_EW_STORE && (instr->dtype == RN_U8 || instr->dtype == RN_I8);
}

/* The registers that follow from that one and from constants. */
static uint64_t functions_of(const rn_kernel_desc *desc, int from) {
    uint64_t set = bit(from);
    for (int i = 0; i < desc->code_length; i++)
        if (desc->code[i].opcode != RN_EW_LOAD && !(arguments_of(&desc->code[i]) & ~set))
            set |= bit(i);
    return set;
}

/* `varying` is the registers that depend on input 0. None but `to` may be read after it. */
static bool find_end(const rn_kernel_desc *desc, uint64_t varying, rn_cpu_lookup *out) {
    uint64_t ends = functions_of(desc, out->from) & varying, read_later = 0;
    for (out->to = desc->code_length - 1; out->to > out->from; out->to--) {
        const rn_instr *end = &desc->code[out->to];
        if (holds_byte(end) && ends & bit(out->to) && !(read_later & varying & (bit(out->to) - 1)))
            return true;
        read_later |= arguments_of(end);
    }
    return false;
}

bool rn_cpu_lookup_find(const rn_kernel_desc *desc, rn_cpu_lookup *out) {
    uint64_t varying = 0;
    for (int i = 0; i < desc->code_length; i++) {
        const rn_instr *instr = &desc->code[i];
        if (instr->opcode == RN_EW_LOAD ? !instr->slot : (arguments_of(instr) & varying) != 0)
            varying |= bit(i);
    }
    for (out->from = 0; out->from < desc->code_length; out->from++)
        if (varying & bit(out->from) && holds_byte(&desc->code[out->from]) &&
            find_end(desc, varying, out))
            return !rn_kernel_can_fault(desc);
    return false;
}

rn_status rn_cpu_lookup_tabulate(const rn_kernel_desc *desc, rn_cpu_lookup *lookup) {
    uint64_t needed = functions_of(desc, lookup->from);
    uint8_t from = desc->code[lookup->from].dtype, to = desc->code[lookup->to].dtype;
    rn_instr code[RN_MAX_CODE];
    for (int i = 0; i <= lookup->to; i++)
        code[i] =
            needed & bit(i) ? desc->code[i] : (rn_instr){.opcode = RN_EW_CONST, .dtype = from};
    code[lookup->from] = (rn_instr){.opcode = RN_EW_LOAD, .dtype = from};
    code[lookup->to + 1] =
        (rn_instr){.opcode = RN_EW_STORE, .dtype = to, .args = {(uint8_t)lookup->to}};
    const rn_operand operands[] = {{(rn_dtype)from, sizeof lookup->table},
                                   {(rn_dtype)to, sizeof lookup->table}};
    rn_kernel_desc map = {.family = RN_MAP,
                          .input_count = 1,
                          .output_count = 1,
                          .operands = operands,
                          .code_length = lookup->to + 2,
                          .code = code,
                          .views = &(rn_view){.strides = {1}},
                          .map = {1, {sizeof lookup->table}}};
    for (size_t i = 0; i < sizeof lookup->table; i++)
        lookup->table[i] = (uint8_t)i;
    return rn_reference_run(&map, (void *[]){lookup->table, lookup->table});
}

/* Eight bytes share one load and one store, so that the loads from the table set the pace. */
void rn_cpu_look_up(const rn_cpu_lookup *lookup, const uint8_t *from, uint8_t *to, int64_t count) {
    int64_t i = 0;
    for (uint64_t bytes; i + 8 <= count; i += 8) {
        uint64_t results = 0;
        memcpy(&bytes, from + i, sizeof bytes);
        RN_CPU_UNROLL
        for (int shift = 0; shift < 64; shift += 8)
            results |= (uint64_t)lookup->table[bytes >> shift & UINT8_MAX] << shift;
        memcpy(to + i, &results, sizeof results);
    }
    for (; i < count; i++)
        to[i] = lookup->table[from[i]];
}

/* ---- Maps ---- */

typedef struct map_kernel {
    rn_cpu_kernel base;
    rn_cpu_lookup lookup;
} map_kernel;

enum { POINTS_PER_ITEM = 1024 };

static rn_fault look_up_points(const rn_cpu_call *call, int64_t first, int64_t end) {
    const map_kernel *kernel = call->kernel;
    first *= POINTS_PER_ITEM;
    end = RN_MIN(end * POINTS_PER_ITEM, kernel->base.desc->operands[1].count);
    rn_cpu_look_up(&kernel->lookup, (const uint8_t *)call->operands[0] + first,
                   (uint8_t *)call->operands[1] + first, end - first);
    return RN_NO_FAULT;
}

/* Instructions on bytes are faster on vectors, and so is a single one on anything wider. */
static bool is_slower_than_table(const rn_kernel_desc *desc) {
    int wide = 0;
    for (int i = 0; i < desc->code_length; i++)
        wide += rn_opcodes[desc->code[i].opcode].arity &&
                rn_dtype_size((rn_dtype)desc->code[i].dtype) > 1;
    return wide > 1;
}

/* A small map would not repay its table. */
static bool takes_map(rn_cpu *cpu, const rn_kernel_desc *desc, rn_constant *const *constants) {
    (void)cpu;
    (void)constants;
    rn_cpu_lookup lookup;
    return desc->input_count == 1 && desc->output_count == 1 && is_slower_than_table(desc) &&
           desc->operands[1].count >= POINTS_PER_ITEM &&
           rn_view_is_dense(desc->views, &desc->map) && rn_cpu_lookup_find(desc, &lookup) &&
           desc->code[lookup.from].opcode == RN_EW_LOAD &&
           desc->code[desc->code_length - 1].args[0] == lookup.to;
}

static rn_status prepare_map(rn_cpu_kernel *base, rn_constant *const *constants) {
    (void)constants;
    rn_cpu_lookup *lookup = &((map_kernel *)base)->lookup;
    int64_t points = base->desc->operands[1].count;
    rn_cpu_lookup_find(base->desc, lookup);
    rn_cpu_set_task(base, look_up_points, rn_cpu_divide_up(points, POINTS_PER_ITEM),
                    nanoseconds_per_point * (double)points);
    return rn_cpu_lookup_tabulate(base->desc, lookup);
}

const rn_cpu_method rn_cpu_lookup_method = {"lookup table", sizeof(map_kernel), takes_map,
                                            prepare_map};
