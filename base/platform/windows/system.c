/* Processors, memory, time and the environment on Windows, with the limits of a job. */
#define _CRT_RAND_S
#include <stdlib.h>

#include "base/hash.h"
#include "base/platform/system.h"
#include "base/platform/windows/win32.h"

int rn_system_processors(void) {
    DWORD_PTR allowed = 0, all = 0;
    int count = 0;
    GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
    for (; allowed; allowed &= allowed - 1)
        count++;
    /* There is no mask for a process that spans several groups of processors. */
    return count ? count : RN_MAX((int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

int rn_system_visible_processors(void) {
    return rn_system_processors();
}

bool rn_system_has_arm_dot_product(void) {
    return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE);
}

bool rn_system_has_arm_bf16(void) {
    return false;
}

static uint64_t within_job(uint64_t bytes) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION job;
    if (!QueryInformationJobObject(NULL, JobObjectExtendedLimitInformation, &job, sizeof job, NULL))
        return bytes;
    DWORD limits = job.BasicLimitInformation.LimitFlags;
    if (limits & JOB_OBJECT_LIMIT_JOB_MEMORY)
        bytes = RN_MIN(bytes, job.JobMemoryLimit);
    if (limits & JOB_OBJECT_LIMIT_PROCESS_MEMORY)
        bytes = RN_MIN(bytes, job.ProcessMemoryLimit);
    return bytes;
}

uint64_t rn_system_memory(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    return within_job(GlobalMemoryStatusEx(&memory) ? memory.ullTotalPhys : SIZE_MAX);
}

bool rn_system_caps_address_space(void) {
    return within_job(UINT64_MAX) != UINT64_MAX;
}

void rn_system_prefer_large_pages(void *memory, size_t bytes) {
    (void)memory;
    (void)bytes;
}

double rn_system_seconds(void) {
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

int64_t rn_system_process_id(void) {
    return GetCurrentProcessId();
}

uint64_t rn_system_entropy(void) {
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    unsigned noise[4] = {0};
    for (size_t i = 0; i < RN_COUNT(noise); i++)
        (void)rand_s(&noise[i]);
    rn_fingerprint mixed = {(uint64_t)now.QuadPart, (uint64_t)rn_system_process_id()};
    rn_fingerprint_add(&mixed, noise, sizeof noise);
    return mixed.low;
}

rn_status rn_system_variable(rn_arena *arena, const char *name, const char **out) {
    *out = NULL;
    const wchar_t *wide_name = rn_win32_wide(arena, name);
    if (!wide_name)
        return GetLastError() == ERROR_NOT_ENOUGH_MEMORY ? RN_OUT_OF_MEMORY : RN_OK;
    DWORD size = GetEnvironmentVariableW(wide_name, NULL, 0);
    if (size <= 1)
        return RN_OK;
    wchar_t *value = RN_NEW(arena, wchar_t, size);
    if (!value)
        return RN_OUT_OF_MEMORY;
    DWORD length = GetEnvironmentVariableW(wide_name, value, size);
    if (!length || length >= size)
        return RN_OK; /* another thread has changed it */
    *out = rn_win32_narrow(arena, value);
    return *out ? RN_OK : rn_out_of_memory();
}

unsigned rn_system_hold_write_signals(void) {
    return 0;
}
void rn_system_drop_write_signals(unsigned held) {
    (void)held;
}
