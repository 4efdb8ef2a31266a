/* The doctor's system calls on Windows. Text is UTF-8, as in cli/io/windows/system.c. */
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include <setupapi.h>
#include <stdlib.h>
#include <string.h>

#include "base/platform/library.h"
#include "cli/commands/doctor/host.h"
#include "cli/io/files.h"

const char *doctor_host_system(void) {
    return "windows";
}

char *const *doctor_host_variables(void) {
    return _environ;
}

uint64_t doctor_host_address_limit(void) {
    return 0;
}

/* ---- Hardware ---- */

/* `ids` is a list of strings, such as PCI\VEN_10DE&DEV_2684&CC_030000. */
static void add_card(doctor_evidence *evidence, const char *ids, const char *address) {
    static const char nvidia[] = "PCI\\VEN_10DE&DEV_", display_class[] = "&CC_03";
    while (*ids && !(doctor_starts(ids, nvidia) && strstr(ids, display_class)))
        ids += strlen(ids) + 1;
    if (!*ids)
        return;
    doctor_fact *card = doctor_add(evidence, KIND_card);
    doctor_setf(card, FIELD_id, "10de:%04lx", strtoul(ids + strlen(nvidia), NULL, 16));
    doctor_set(card, FIELD_address, address);
}

/* SetupAPI is opened only here, as it would slow the start of every command. */
void doctor_host_cards(doctor_evidence *evidence) {
    typedef HDEVINFO WINAPI open_list(const GUID *, PCSTR, HWND, DWORD);
    typedef BOOL WINAPI get_device(HDEVINFO, DWORD, SP_DEVINFO_DATA *);
    typedef BOOL WINAPI get_text(HDEVINFO, SP_DEVINFO_DATA *, DWORD, DWORD *, void *, DWORD,
                                 DWORD *);
    typedef BOOL WINAPI close_list(HDEVINFO);
    rn_shared *api =
        (rn_shared *)LoadLibraryExA("setupapi.dll", NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
    if (!api)
        return;
    open_list *open = (open_list *)rn_shared_function(api, "SetupDiGetClassDevsA");
    get_device *next = (get_device *)rn_shared_function(api, "SetupDiEnumDeviceInfo");
    get_text *text = (get_text *)rn_shared_function(api, "SetupDiGetDeviceRegistryPropertyA");
    close_list *close = (close_list *)rn_shared_function(api, "SetupDiDestroyDeviceInfoList");
    if (!open || !next || !text || !close)
        return;
    HDEVINFO list = open(NULL, "PCI", NULL, DIGCF_ALLCLASSES | DIGCF_PRESENT);
    SP_DEVINFO_DATA device = {.cbSize = sizeof device};
    for (DWORD i = 0; next(list, i, &device); i++) {
        char ids[2048] = "", address[256] = "";
        text(list, &device, SPDRP_HARDWAREID, NULL, ids, sizeof ids - 2, NULL);
        text(list, &device, SPDRP_LOCATION_INFORMATION, NULL, address, sizeof address - 1, NULL);
        add_card(evidence, ids, address);
    }
    close(list);
}

/* ---- Files, for a Linux system under --sysroot ---- */

const char *doctor_read_link(doctor_evidence *evidence, const char *path) {
    (void)evidence;
    (void)path;
    return "";
}

void doctor_try_device(const char *path, doctor_fact *fact) {
    doctor_set(fact, FIELD_access, cli_path_exists(path) ? "ok" : "absent");
}
