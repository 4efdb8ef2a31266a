/* With BENCH_HIDE_AVX512=1, makes every library of the program take the processor for one with
 * AVX2.
 *
 * ONNX Runtime has no setting for that. So Linux is asked to trap the CPUID instruction, before any
 * library has been initialised, and the trap answers it without the AVX-512 bits. */
#include <stdio.h>

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { FEATURE_LEAF = 7 };
static const unsigned char cpuid_instruction[] = {0x0f, 0xa2};

static long allow_cpuid(int allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed);
}

static void answer_cpuid(int number, siginfo_t *info, void *context) {
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction;
    memcpy(&instruction, &registers[REG_RIP], sizeof instruction);
    if (memcmp(instruction, cpuid_instruction, sizeof cpuid_instruction) != 0) {
        signal(number, SIG_DFL);
        return;
    }
    unsigned leaf = (unsigned)registers[REG_RAX], part = (unsigned)registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == FEATURE_LEAF && part == 0) {
        b &= ~(unsigned)(bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
        c &= ~(unsigned)bit_AVX512VNNI;
    } else if (leaf == FEATURE_LEAF) {
        a &= ~(unsigned)bit_AVX512BF16;
    }
    registers[REG_RAX] = a;
    registers[REG_RBX] = b;
    registers[REG_RCX] = c;
    registers[REG_RDX] = d;
    registers[REG_RIP] += (greg_t)sizeof cpuid_instruction;
}

static void hide_if_asked(int argc, char **argv, char **environment) {
    (void)argc;
    (void)argv;
    for (; *environment; environment++) {
        if (strcmp(*environment, "BENCH_HIDE_AVX512=1") != 0)
            continue;
        struct sigaction action = {.sa_sigaction = answer_cpuid, .sa_flags = SA_SIGINFO};
        if (!sigaction(SIGSEGV, &action, NULL) && !allow_cpuid(0))
            return;
        perror("this system cannot hide AVX-512");
        _exit(1);
    }
}

__attribute__((section(".preinit_array"),
               used)) static void (*const at_start)(int, char **, char **) = hide_if_asked;
#endif
