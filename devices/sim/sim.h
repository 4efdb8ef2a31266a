/* Simulated GPUs: they have memory of their own and refuse what a real GPU would, and the CPU's
 * kernels do their work. Their time is modelled, by the runtime's timeline. */
#ifndef RN_DEVICES_SIM_SIM_H
#define RN_DEVICES_SIM_SIM_H

#include "base/text.h"
#include "devices/cuda/routes/route.h"

typedef struct rn_sim_gpu {
    rn_device base;
    rn_device *cpu;
    rn_cuda_card card;
    const char *dump;         /* the option of that name */
    const rn_label *refusals; /* for each rn_cuda_component; empty unless it is disabled */
    char name[sizeof "/device:GPU:-2147483648"];
} rn_sim_gpu;

extern const rn_device_vtable rn_sim_vtable, rn_sim_outline_vtable;

/* Prepares a kernel on the CPU, for a descriptor whose prologue or epilogue that does not take. */
rn_status rn_sim_prepare_in_parts(rn_device *cpu, const rn_kernel_desc *desc, rn_kernel **out);

#endif
