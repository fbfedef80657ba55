"""A libcuda.so.1 for tests. A worker starts on it and has memory, but kernels do nothing."""

import re
import subprocess

from harness.xpuctl import PREFIX

SHARED, PROHIBITED, EXCLUSIVE = 0, 2, 3

# The UUIDs are the bytes a0, a1 and so on, repeated. A context on an exclusive card is a lock on
# the library's own file, which every sandbox sees, and which ends with its process.
SOURCE = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>
enum { DEVICE_UNAVAILABLE = 46, INVALID_DEVICE = 101, PROHIBITED = 2, EXCLUSIVE = 3 };
static const int capabilities[] = {CAPABILITIES};
static const int card_count = sizeof capabilities / sizeof *capabilities;

int succeed(void) { return 0; }
int cuInit(unsigned flags) { INIT; }
int cuGetErrorName(int result, const char **name) { *name = "CUDA_ERROR"; return 0; }
int cuGetErrorString(int result, char **text) { return asprintf(text, "error %d", result) < 0; }
int cuDeviceGetCount(int *count) { *count = card_count; return 0; }
int cuDeviceGet(int *device, int n) { *device = n; return n < card_count ? 0 : INVALID_DEVICE; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "A \"card\""); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) { memset(uuid, 0xa0 + device, 16); return 0; }
int cuDeviceTotalMem_v2(size_t *size, int device) { *size = 1 << 30; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    const int readings[][2] = {{10, 32}, {12, 65536}, {18, 0}, {20, MODE}, {33, 0x3b}, {34, 2},
                               {40, 3}, {75, capabilities[device]}};
    *value = 1;
    for (size_t i = 0; i < sizeof readings / sizeof *readings; i++)
        *value = readings[i][0] == attribute ? readings[i][1] : *value;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    Dl_info library;
    dladdr(capabilities, &library);
    *context = (void *)capabilities;
    if (MODE == EXCLUSIVE && flock(open(library.dli_fname, O_RDONLY), LOCK_EX | LOCK_NB) < 0)
        return DEVICE_UNAVAILABLE;
    return MODE == PROHIBITED ? DEVICE_UNAVAILABLE : 0;
}

int cuLinkComplete(void *link, char **code, size_t *size) { *code = "x"; *size = 1; return 0; }
int cuModuleLoadDataEx(void **module) { *module = module; return 0; }
int cuFuncGetAttribute(int *value, int attribute)
{
    *value = attribute == 3 ? PRIVATE_BYTES : attribute == 0;
    return 0;
}

static size_t stack_bytes = 1024;
int cuCtxGetLimit(size_t *value) { *value = stack_bytes; return 0; }
int cuCtxSetLimit(int limit, size_t value)
{
    return fprintf(stderr, "stacks of %zu bytes\n", stack_bytes = value) < 0;
}

int cuEventCreate(void **event) { *event = event; return 0; }
int cuEventElapsedTime(float *ms) { *ms = 0; return 0; }
int cuEventElapsedTime_v2(float *ms) { *ms = 0; return 0; }
int cuStreamWriteValue32_v2(void *stream, unsigned *at, unsigned value) { *at = value; return 0; }

int cuMemAllocHost_v2(void **pointer, size_t size) { return !(*pointer = malloc(size)); }
int cuMemFreeHost(void *pointer) { free(pointer); return 0; }
int cuMemAddressReserve(long *at, size_t size, size_t align, long want) { *at = want; return 0; }
int cuMemCreate(long *fd, size_t size) { return ftruncate(*fd = memfd_create("vram", 0), size); }
int cuMemRelease(long fd) { return close(fd); }
int cuMemExportToShareableHandle(int *copy, long fd) { return (*copy = dup(fd)) < 0; }
int cuMemImportFromShareableHandle(long *copy, long fd) { return (*copy = dup(fd)) < 0; }
int cuMemMap(void *at, size_t size, size_t offset, long fd)
{
    return mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, offset) != at;
}
int cuMemUnmap(void *at, size_t size) { return munmap(at, size); }
int cuPointerGetAttribute(void) { return 1; }
int cuMemcpyAsync(void *to, void *from, size_t size) { memmove(to, from, size); return 0; }
"""

# Each line of the file LIST has a pid, its memory and its percentage. The first process also draws.
NVML = r"""
#include <stdio.h>
typedef unsigned long long u64;
struct process { unsigned pid; u64 memory; unsigned instances[2]; };
struct sample { unsigned pid; u64 time; unsigned percent[4]; };
static unsigned busy;
static struct sample busy_samples[16];

int nvmlInit_v2(void) { return 0; }
const char *nvmlErrorString(int result) { return ""; }
int nvmlDeviceGetHandleByUUID(const char *uuid, long *device) { return 0; }
int nvmlDeviceGetComputeRunningProcesses_v2(long device, unsigned *count, struct process *all)
{
    FILE *file = fopen(LIST, "r");
    unsigned percent;
    for (*count = busy = 0; fscanf(file, "%u %llu %u", &all->pid, &all->memory, &percent) == 3;
         ++*count, all++) {
        if (percent)
            busy_samples[busy++] = (struct sample){all->pid, 1, {percent}};
    }
    return fclose(file);
}
int nvmlDeviceGetGraphicsRunningProcesses_v2(long device, unsigned *count, struct process *all)
{
    nvmlDeviceGetComputeRunningProcesses_v2(device, count, all);
    *count = *count > 0;
    return 0;
}
int nvmlDeviceGetProcessUtilization(long device, struct sample *all, unsigned *count, u64 after)
{
    for (*count = 0; *count < busy; ++*count)
        all[*count] = busy_samples[*count];
    return busy ? 0 : 6;
}
"""


def build_library(path, source, *flags):
    subprocess.run(["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", path, *flags],
                   input=source.encode(), check=True)


def build_cuda(folder, capabilities=(9,), mode=SHARED, init="return 0", without=(),
               private_bytes=0):
    """
    Each card has a major compute capability, one multiprocessor and 1 GiB. `init` is the body of
    cuInit, and every kernel has `private_bytes`. Every other call that the backend looks for
    succeeds and does nothing, unless it is named in `without`.
    """
    backend = (PREFIX / "lib/xpud/backend_cuda.so").read_bytes().decode("latin-1")
    names = set(re.findall(r"\bcu[A-Z]\w+", backend)) - {*re.findall(r"\bcu\w+", SOURCE), *without}
    build_library(folder / "libcuda.so.1", SOURCE, f"-DMODE={mode}", f"-DINIT={init}",
                  f"-DPRIVATE_BYTES={private_bytes}",
                  f"-DCAPABILITIES={','.join(map(str, capabilities))}",
                  *(f"-Wl,--defsym={name}=succeed" for name in names))


def build_process_list(path):
    """Makes an NVML beside the file `path`. It lists the processes that are staged there."""
    build_library(path.with_name("libnvidia-ml.so.1"), NVML, f'-DLIST="{path}"')


def stage_processes(path, *rows):
    staged = path.with_suffix(".next")
    staged.write_text("".join(f"{pid} {memory} {percent}\n" for pid, memory, percent in rows))
    staged.replace(path)
