/* Simulated GPU libraries. "Device memory" is the host's.

   Build with one of -DNVML, -DCUDA, -DHIP, -DROCBLAS, -DCUBLAS and -DCUBLASLT=minor.
   With -DCUDA, -DFAULT_AT_START=status gives STAND_IN_INIT a default.

   These variables choose how they behave:
     STAND_IN_GPUS       how many GPUs there are
     STAND_IN_NAME       their name
     STAND_IN_DEAD_GPU   the index of one whose kernels write nothing
     STAND_IN_INIT       the status of starting CUDA or HIP
     STAND_IN_NVML       the status of starting NVML
     STAND_IN_ALLOC      the status of allocating CUDA memory
     STAND_IN_JIT        the status of compiling a CUDA kernel
     STAND_IN_KERNEL     the status of waiting for a kernel */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define SUCCESS 0
#define GIGABYTE (1UL << 30)

/* The NVIDIA card, as both libcuda and NVML show it. */
#define NVIDIA_MEMORY (40 * GIGABYTE)
#define CAPABILITY_MAJOR 8
#define CAPABILITY_MINOR 6

static int current_device;

static int setting(const char *name, int otherwise) {
    const char *value = getenv(name);
    return value ? atoi(value) : otherwise;
}

static int device_count(int *count) {
    *count = setting("STAND_IN_GPUS", 1);
    return setting("STAND_IN_INIT", SUCCESS);
}

static int device_name(char *name) {
    const char *chosen = getenv("STAND_IN_NAME");
    strcpy(name, chosen ? chosen : "Simulated GPU");
    return SUCCESS;
}

static int current_device_is_dead(void) {
    return current_device == setting("STAND_IN_DEAD_GPU", -1);
}

#ifdef CUDA
#ifndef FAULT_AT_START
#define FAULT_AT_START SUCCESS
#endif
#define ATTRIBUTE_CAPABILITY_MAJOR 75
#define UUID_BYTES 16

int cuInit(int flags) {
    return setting("STAND_IN_INIT", FAULT_AT_START);
}

int cuDriverGetVersion(int *version) {
    *version = 12020; /* 12.2 */
    return SUCCESS;
}

int cuGetErrorString(int status, const char **text) {
    *text = "simulated fault";
    return SUCCESS;
}

int cuDeviceGetCount(int *count) {
    return device_count(count);
}

int cuDeviceGet(int *device, int index) {
    *device = index;
    return SUCCESS;
}

int cuDeviceGetName(char *name, int size, int device) {
    return device_name(name);
}

int cuDeviceTotalMem_v2(size_t *bytes, int device) {
    *bytes = NVIDIA_MEMORY;
    return SUCCESS;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    *value = attribute == ATTRIBUTE_CAPABILITY_MAJOR ? CAPABILITY_MAJOR : CAPABILITY_MINOR;
    return SUCCESS;
}

int cuDeviceGetUuid(char *uuid, int device) {
    memset(uuid, device, UUID_BYTES);
    return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    current_device = device;
    return SUCCESS;
}

int cuCtxSetCurrent(void *context) {
    return SUCCESS;
}

int cuCtxSynchronize(void) {
    return setting("STAND_IN_KERNEL", SUCCESS);
}

int cuMemAlloc_v2(void **memory, size_t size) {
    *memory = calloc(1, size);
    return setting("STAND_IN_ALLOC", SUCCESS);
}

int cuModuleLoadData(void **module, const char *code) {
    return setting("STAND_IN_JIT", SUCCESS);
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    return SUCCESS;
}

int cuMemsetD32_v2(uint32_t *memory, uint32_t value, size_t count) {
    for (size_t index = 0; index < count; index++) {
        memory[index] = value;
    }
    return SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, void *from, size_t size) {
    memcpy(to, from, size);
    return SUCCESS;
}

/* Does what the probe's kernel would. */
int cuLaunchKernel(void *kernel, int grid_x, int grid_y, int grid_z, int block_x, int block_y, int block_z,
                   int shared_bytes, void *stream, uint32_t ***parameters, void *extra) {
    if (current_device_is_dead()) {
        return SUCCESS;
    }
    uint32_t *out = *parameters[0];
    for (int thread = 0; thread < block_x; thread++) {
        out[thread] = thread * 3 + 1;
    }
    return SUCCESS;
}
#endif

#ifdef HIP
#define ARCH_NAME_OFFSET 396 /* of gcnArchName in hipDeviceProp_t */

int hipRuntimeGetVersion(int *version) {
    *version = 60032831; /* 6.0.32831 */
    return SUCCESS;
}

int hipGetDeviceCount(int *count) {
    return device_count(count);
}

int hipDeviceGetName(char *name, int size, int device) {
    return device_name(name);
}

int hipDeviceTotalMem(size_t *bytes, int device) {
    *bytes = 24 * GIGABYTE;
    return SUCCESS;
}

/* The digits are text. The second card has none. */
int hipDeviceGetUuid(char *uuid, int device) {
    const char *digits = device == 0 ? "0f1e2d3c4b5a0002" : "XX";
    memcpy(uuid, digits, strlen(digits));
    return SUCCESS;
}

const char *hipGetErrorString(int status) {
    return "simulated fault";
}

int hipGetDeviceProperties(char *properties, int device) {
    strcpy(properties + ARCH_NAME_OFFSET, device == 0 ? "gfx90a:xnack-" : "gfx1102");
    return SUCCESS;
}

int hipSetDevice(int device) {
    current_device = device;
    return SUCCESS;
}

int hipMalloc(void **memory, size_t size) {
    *memory = calloc(1, size);
    return SUCCESS;
}

int hipMemsetD32(int *memory, int value, size_t count) {
    if (current_device_is_dead()) {
        return SUCCESS;
    }
    for (size_t index = 0; index < count; index++) {
        memory[index] = value;
    }
    return SUCCESS;
}

int hipDeviceSynchronize(void) {
    return setting("STAND_IN_KERNEL", SUCCESS);
}

int hipMemcpy(void *to, void *from, size_t size, int kind) {
    memcpy(to, from, size);
    return SUCCESS;
}

int hipFree(void *memory) {
    return SUCCESS;
}
#endif

#ifdef ROCBLAS
int rocblas_get_version_string(char *text, size_t size) {
    strcpy(text, "4.0.0.88df9726");
    return SUCCESS;
}
#endif

#ifdef CUBLASLT
int cublasLtGetProperty(int part, int *value) {
    const int version[] = {20, CUBLASLT, 3};
    *value = version[part];
    return SUCCESS;
}
#endif

#ifdef CUBLAS
int cublasLtGetProperty(int part, int *value);

/* As the real one does, it passes on cuBLASLt's answer. */
int cublasGetProperty(int part, int *value) {
    return cublasLtGetProperty(part, value);
}
#endif

#ifdef NVML
int nvmlInitWithFlags(int flags) {
    return setting("STAND_IN_NVML", SUCCESS);
}

int nvmlInit_v2(void) {
    return nvmlInitWithFlags(0);
}

int nvmlShutdown(void) {
    return SUCCESS;
}

int nvmlSystemGetDriverVersion(char *text, int size) {
    strcpy(text, "535.104.05");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(int *count) {
    device_count(count);
    return SUCCESS;
}

/* A card's handle is its index as a character, which is never a null pointer. */
int nvmlDeviceGetHandleByIndex_v2(int index, size_t *card) {
    *card = '0' + index;
    return SUCCESS;
}

int nvmlDeviceGetUUID(size_t card, char *text, int size) {
    strcpy(text, "GPU-?");
    text[strlen("GPU-")] = card;
    return SUCCESS;
}

int nvmlDeviceGetName(size_t card, char *name, int size) {
    return device_name(name);
}

int nvmlDeviceGetCudaComputeCapability(size_t card, int *major, int *minor) {
    *major = CAPABILITY_MAJOR;
    *minor = CAPABILITY_MINOR;
    return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(size_t card, size_t *total) {
    *total = NVIDIA_MEMORY;
    return SUCCESS;
}
#endif
