/* What CUDA's files are called and where they get installed, on Linux and on Windows. */
#include "devices/cuda/loader/install.h"

#include <stddef.h>

#ifdef _WIN32

#define NAMED(stem, major) stem "64_" #major ".dll"
#define EITHER(on_linux, on_windows) on_windows

/* The driver is taken only from System32. A copy anywhere else is stale or malicious. */
#define DRIVER_PLACES NULL

/* CUDA 13 moved its DLLs from bin to bin\x64, and in pip's packages to bin\x86_64. */
#define TOOLKIT(root) root "/bin/x64", root "/bin"
#define PIP(root) root "/site-packages/nvidia/*/bin/x86_64", root "/site-packages/nvidia/*/bin"
/* cuDNN's own tree has a folder for each version of CUDA. */
#define CUDNN(root) root "/bin/*/x64", root "/bin/*", TOOLKIT(root)

static const char *const toolkit_places[] = {
    TOOLKIT("$CUDA_PATH"),
    TOOLKIT("$CUDA_HOME"),
    CUDNN("$CUDNN_PATH"),
    TOOLKIT("$ProgramFiles/NVIDIA GPU Computing Toolkit/CUDA/v*"),
    CUDNN("$ProgramFiles/NVIDIA/CUDNN/v*"),
    TOOLKIT("$CONDA_PREFIX/Library"),
    TOOLKIT("$CONDA_PREFIX"),
    PIP("$CONDA_PREFIX/Lib"),
    PIP("$VIRTUAL_ENV/Lib"),
    PIP("$APPDATA/Python/Python3*"),
    PIP("$LOCALAPPDATA/Programs/Python/Python3*/Lib"),
    PIP("$ProgramFiles/Python3*/Lib"),
    NULL};

#else

#define NAMED(stem, major) "lib" stem ".so." #major
#define EITHER(on_linux, on_windows) on_linux
#define DRIVER_PLACES driver_places

#define TOOLKIT(root) root "/lib64", root "/lib", root "/targets/*-linux/lib"

/* Never a toolkit's stubs/ or compat/, whose drivers do not work on most machines. */
static const char *const driver_places[] = {
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",             /* containers */
    "/run/opengl-driver/lib",              /* NixOS */
    "/usr/lib/*-linux-gnu/nvidia/current", /* Debian */
    "/usr/lib/aarch64-linux-gnu/tegra",    /* Jetson, up to JetPack 5 */
    "/usr/lib/aarch64-linux-gnu/nvidia",   /* JetPack 6 */
    "/opt/nvidia/l4t-gpu-libs/*",          /* JetPack 7 */
    TOOLKIT("$CUDA_HOME"),
    TOOLKIT("$CUDA_PATH"),
    TOOLKIT("/usr/local/cuda"),
    TOOLKIT("$CONDA_PREFIX"),
    NULL};

/* pip has a folder for each library up to CUDA 12, and nvidia/cu13 for most of them in 13. */
#define PIP(root) root "/lib/python3*/site-packages/nvidia/*/lib"

static const char *const toolkit_places[] = {TOOLKIT("$CUDA_HOME"),
                                             TOOLKIT("$CUDA_PATH"),
                                             TOOLKIT("/usr/local/cuda"),
                                             TOOLKIT("/usr/local/cuda-*"),
                                             TOOLKIT("/opt/cuda"),
                                             "/opt/nvidia/hpc_sdk/Linux_*/*/math_libs/lib64",
                                             "/opt/nvidia/hpc_sdk/Linux_*/*/cuda/lib64",
                                             TOOLKIT("$CONDA_PREFIX"),
                                             PIP("$CONDA_PREFIX"),
                                             PIP("$VIRTUAL_ENV"),
                                             PIP("$HOME/.local"),
                                             PIP("/usr/local"),
                                             "/usr/local/lib/python3*/dist-packages/nvidia/*/lib",
                                             "/usr/lib/wsl/lib",
                                             NULL};

#endif

enum { OPTIONAL_FILE, REQUIRED_FILE };

/* Companions are loaded first and by path. Otherwise cuBLAS may take another install's cuBLASLt,
 * NVRTC does not look beside itself, and cuDNN aborts the process when one is missing. */
/* clang-format off */
const rn_cuda_install rn_cuda_installs[RN_CUDA_COMPONENTS] = {
    [RN_DRIVER] = {"cuda", "the CUDA driver", DRIVER_PLACES,
        {{.name = EITHER("libcuda.so.1", "nvcuda.dll")}}},
    [RN_CUBLAS] = {"cublas", "cuBLAS", toolkit_places, {
        {NAMED("cublas", 13), 13, 13, {{NAMED("cublasLt", 13), OPTIONAL_FILE}}},
        {NAMED("cublas", 12), 12, 12, {{NAMED("cublasLt", 12), OPTIONAL_FILE}}},
        {NAMED("cublas", 11), 11, 11, {{NAMED("cublasLt", 11), OPTIONAL_FILE}}}}},
    [RN_CUDNN] = {"cudnn", "cuDNN", toolkit_places, {
        {NAMED("cudnn", 9), 9, 0, {
            {NAMED("cudnn_graph", 9), REQUIRED_FILE},
            {NAMED("cudnn_ops", 9), REQUIRED_FILE},
            {NAMED("cudnn_cnn", 9), REQUIRED_FILE},
            {NAMED("cudnn_engines_precompiled", 9), REQUIRED_FILE},
            {NAMED("cudnn_engines_runtime_compiled", 9), REQUIRED_FILE},
            {NAMED("cudnn_engines_tensor_ir", 9), OPTIONAL_FILE},
            {NAMED("cudnn_heuristic", 9), REQUIRED_FILE}}},
        {NAMED("cudnn", 8), 8, 0, {
#ifdef _WIN32
            {"zlibwapi.dll", OPTIONAL_FILE},
#endif
            {NAMED("cudnn_ops_infer", 8), REQUIRED_FILE},
            {NAMED("cudnn_cnn_infer", 8), REQUIRED_FILE},
            {NAMED("cudnn_ops_train", 8), REQUIRED_FILE},
            {NAMED("cudnn_cnn_train", 8), REQUIRED_FILE}}}}},
    [RN_CURAND] = {"curand", "cuRAND", toolkit_places,
        {{.name = NAMED("curand", 10), .major = 10}}},
    [RN_NVRTC] = {"nvrtc", "NVRTC", toolkit_places, {
        {EITHER("libnvrtc.so.13", "nvrtc64_130_0.dll"), 13, 13, {
            {EITHER("libnvrtc-builtins.so.13.*", "nvrtc-builtins64_13*.dll"), OPTIONAL_FILE}}},
        {EITHER("libnvrtc.so.12", "nvrtc64_120_0.dll"), 12, 12, {
            {EITHER("libnvrtc-builtins.so.12.*", "nvrtc-builtins64_12*.dll"), OPTIONAL_FILE}}},
        {EITHER("libnvrtc.so.11.2", "nvrtc64_112_0.dll"), 11, 11, {
            {EITHER("libnvrtc-builtins.so.11.*", "nvrtc-builtins64_11*.dll"), OPTIONAL_FILE}}}}},
};
/* clang-format on */
