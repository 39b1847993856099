/* A simulated HIP 7.2, whose devices are host memory. SIMULATED_GPUS lists them: "gfx1100,gfx1102". */
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NO_DEVICE = 100, INVALID_DEVICE = 101, MAX_DEVICES = 8 };

int simulated_device;
int simulated_error; /* after a kernel's fault, HIP 7 answers every call with it */
size_t simulated_memory_used[MAX_DEVICES];

int hipGetDeviceCount(int *count) {
    if (simulated_error) return simulated_error;
    const char *gpus = getenv("SIMULATED_GPUS");
    for (*count = 0; (gpus = strstr(gpus, "gfx")); gpus++) ++*count;
    return *count ? SUCCESS : NO_DEVICE;
}

int hipSetDevice(int device) {
    int count;
    if (simulated_error) return simulated_error;
    hipGetDeviceCount(&count);
    if (device >= count) return INVALID_DEVICE;
    simulated_device = device;
    return SUCCESS;
}

int hipGetDeviceProperties(char *properties, int device) {
    const char *arch = getenv("SIMULATED_GPUS");
    while (device--) arch = strchr(arch, ',') + 1;
    strcpy(properties, "Simulated GPU");
    memcpy(properties + 396, arch, strcspn(arch, ","));
    return SUCCESS;
}

int hipMalloc(void **address, size_t size) {
    if (simulated_error) return simulated_error;
    if (!simulated_memory_used[simulated_device]) simulated_memory_used[simulated_device] = 100 << 20; /* start-up */
    *address = malloc(size);
    return SUCCESS;
}

int hipMemGetInfo(size_t *free_bytes, size_t *total) {
    if (simulated_error) return simulated_error;
    *total = (size_t)24 << 30;
    *free_bytes = *total - simulated_memory_used[simulated_device];
    return SUCCESS;
}

int hipMemcpy(void *to, const void *from, size_t size, int kind) {
    if (simulated_error) return simulated_error;
    memcpy(to, from, size);
    return SUCCESS;
}

int hipFree(void *address) { free(address); return simulated_error; }
int hipDeviceSynchronize(void) { return simulated_error; }
int hipRuntimeGetVersion(int *version) { *version = 70253211; return SUCCESS; }
const char *hipGetErrorString(int status) { return "simulated error"; }
