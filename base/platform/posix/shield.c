/* The shield on POSIX, by redirecting a library's imports in its global offset table (GOT).
 *
 * Handlers and limits belong to the whole process, so putting them back afterwards would be too
 * late for a signal that comes meanwhile. Instead the library's calls of signal, sigaction and
 * setrlimit go to the functions here, which pass them on only if the thread's shield is down. */
#define _GNU_SOURCE /* dl_iterate_phdr, dladdr */
#include "base/platform/shield.h"

#include <locale.h>
#include <string.h>
#ifdef __APPLE__
#include <xlocale.h>
#endif

static _Thread_local bool is_raised;

#if defined(__linux__) && defined(__LP64__)
#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/platform/fork.h"
#include "base/platform/thread.h"

static int shielded_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return sigaction(number, is_raised ? NULL : action, old);
}

static sighandler_t shielded_signal(int number, sighandler_t handler) {
    struct sigaction old;
    if (!is_raised)
        return signal(number, handler);
    return sigaction(number, NULL, &old) ? SIG_ERR : old.sa_handler;
}

static int shielded_setrlimit(int resource, const struct rlimit *limit) {
    return is_raised ? 0 : setrlimit((unsigned)resource, limit);
}

static const struct {
    const char *name;
    rn_function *function;
} redirections[] = {{"sigaction", (rn_function *)shielded_sigaction},
                    {"signal", (rn_function *)shielded_signal},
                    {"setrlimit", (rn_function *)shielded_setrlimit},
                    {"setrlimit64", (rn_function *)shielded_setrlimit}};

/* The loaded library that holds an address. */
typedef struct object {
    uintptr_t address, base;
    const Elf64_Dyn *dynamic;
    uintptr_t sealed_start, sealed_end; /* what is made read-only after loading (RELRO) */
    bool is_redirected;
} object;

static void *pointer_to(uintptr_t address) {
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers */
}

static int find_object(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    object *wanted = context, seen = {.base = info->dlpi_addr};
    bool holds_address = false;
    for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
         part++) {
        uintptr_t start = seen.base + part->p_vaddr;
        holds_address |= part->p_type == PT_LOAD && wanted->address - start < part->p_memsz;
        if (part->p_type == PT_DYNAMIC)
            seen.dynamic = pointer_to(start);
        if (part->p_type == PT_GNU_RELRO) {
            seen.sealed_start = start;
            seen.sealed_end = start + part->p_memsz;
        }
    }
    if (holds_address)
        *wanted = seen;
    return holds_address;
}

static uintptr_t dynamic_entry(const object *o, Elf64_Sxword tag) {
    const Elf64_Dyn *entry = o->dynamic;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc has already added the library's base to these addresses, and musl has not. */
static const void *dynamic_table(const object *o, Elf64_Sxword tag) {
    uintptr_t address = dynamic_entry(o, tag);
    return pointer_to(address < o->base ? address + o->base : address);
}

/* The loader seals whole pages only, and leaves the last, partial one writable. */
static void write_slot(object *o, uintptr_t address, rn_function *function) {
    rn_function *_Atomic *slot = pointer_to(address);
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE), page = address - address % page_size;
    bool is_sealed = page + page_size > o->sealed_start && page + page_size <= o->sealed_end;
    if (*slot == function ||
        (is_sealed && mprotect(pointer_to(page), page_size, PROT_READ | PROT_WRITE)))
        return;
    *slot = function;
    o->is_redirected = true;
    if (is_sealed)
        mprotect(pointer_to(page), page_size, PROT_READ);
}

static void redirect_imports(object *o, Elf64_Sxword table_tag, Elf64_Sxword size_tag) {
    const Elf64_Rela *relocations = dynamic_table(o, table_tag);
    const Elf64_Sym *symbols = dynamic_table(o, DT_SYMTAB);
    const char *names = dynamic_table(o, DT_STRTAB);
    size_t count = dynamic_entry(o, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        for (size_t j = 0; symbol && j < RN_COUNT(redirections); j++)
            if (strcmp(names + symbols[symbol].st_name, redirections[j].name) == 0)
                write_slot(o, o->base + relocations[i].r_offset, redirections[j].function);
    }
}

/* The other library now points into this one, which must therefore outlast a dlclose. */
static void stay_loaded(void) {
    Dl_info self;
    if (dladdr(redirections, &self))
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void redirect_library(rn_function *function) {
    static rn_mutex lock = RN_MUTEX_INIT; /* so that no thread seals a page that another writes */
    object o = {.address = (uintptr_t)function};
    if (!dl_iterate_phdr(find_object, &o) || !o.dynamic)
        return;
    rn_fork_delay();
    rn_mutex_lock(&lock);
    redirect_imports(&o, DT_JMPREL, DT_PLTRELSZ);
    redirect_imports(&o, DT_RELA, DT_RELASZ);
    rn_mutex_unlock(&lock);
    rn_fork_allow();
    if (o.is_redirected)
        stay_loaded();
}

#else

/* NVRTC does not exist for these systems. */
static void redirect_library(rn_function *function) {
    (void)function;
}

#endif

void *rn_shield_raise(rn_function *function) {
    redirect_library(function);
    is_raised = true;
    return uselocale((locale_t)0);
}

void rn_shield_lower(void *raised) {
    uselocale(raised);
    is_raised = false;
}
