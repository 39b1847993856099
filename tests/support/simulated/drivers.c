/* Simulated GPU libraries. Build with one of -DNVML, -DCUDA, -DHIP, -DROCBLAS, -DCUBLAS, -DCUBLASLT=minor.
   The variables STAND_IN_* choose how they behave. "Device memory" is the host's. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int setting(const char *name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
static int device_count(int *count) { *count = setting("STAND_IN_GPUS", 1); return setting("STAND_IN_INIT", 0); }
static int device_name(char *name) { strcpy(name, getenv("STAND_IN_NAME") ?: "Simulated GPU"); return 0; }
static int current;
static int is_dead(void) { return current == setting("STAND_IN_DEAD_GPU", -1); }

#ifdef CUDA
#ifndef FAULT_AT_START
#define FAULT_AT_START 0
#endif
int cuInit(int flags) { return setting("STAND_IN_INIT", FAULT_AT_START); }
int cuDriverGetVersion(int *version) { *version = 12020; return 0; }
int cuGetErrorString(int status, const char **text) { *text = "simulated fault"; return 0; }
int cuDeviceGetCount(int *count) { return device_count(count); }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDeviceGetName(char *name, int size, int device) { return device_name(name); }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { *bytes = 40UL << 30; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) { *value = attribute == 75 ? 8 : 6; return 0; }
int cuDeviceGetUuid(char *uuid, int device) { memset(uuid, device, 16); return 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { current = device; return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuCtxSynchronize(void) { return setting("STAND_IN_KERNEL", 0); }
int cuMemAlloc_v2(void **memory, size_t size) { *memory = calloc(1, size); return setting("STAND_IN_ALLOC", 0); }
int cuModuleLoadData(void **module, const char *code) { return setting("STAND_IN_JIT", 0); }
int cuModuleGetFunction(void **kernel, void *module, const char *name) { return 0; }
int cuMemsetD32_v2(uint32_t *memory, uint32_t value, size_t n) { while (n--) memory[n] = value; return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuLaunchKernel(void *kernel, int gx, int gy, int gz, int x, int y, int z, int shared, void *stream,
                   uint32_t ***parameters, void *extra) {
    while (!is_dead() && x--) (*parameters[0])[x] = x * 3 + 1;
    return 0;
}
#endif

#ifdef HIP
int hipRuntimeGetVersion(int *version) { *version = 60032831; return 0; }
int hipGetDeviceCount(int *count) { return device_count(count); }
int hipDeviceGetName(char *name, int size, int device) { return device_name(name); }
int hipDeviceTotalMem(size_t *bytes, int device) { *bytes = 24UL << 30; return 0; }
int hipGetDeviceProperties(char *out, int device) { strcpy(out + 396, device ? "gfx1102" : "gfx90a:xnack-"); return 0; }
int hipSetDevice(int device) { current = device; return 0; }
int hipMalloc(void **memory, size_t size) { *memory = calloc(1, size); return 0; }
int hipMemsetD32(int *memory, int value, size_t n) { while (!is_dead() && n--) memory[n] = value; return 0; }
int hipDeviceSynchronize(void) { return 0; }
int hipMemcpy(void *to, void *from, size_t size, int kind) { memcpy(to, from, size); return 0; }
int hipFree(void *memory) { return 0; }
#endif

#ifdef ROCBLAS
int rocblas_get_version_string(char *text, size_t size) { strcpy(text, "4.0.0.88df9726"); return 0; }
#endif

#ifdef CUBLASLT
int cublasLtGetProperty(int part, int *value) { *value = (int[]){20, CUBLASLT, 3}[part]; return 0; }
#endif

#ifdef CUBLAS
/* As the real one does, it passes on cuBLASLt's answer. */
int cublasLtGetProperty(int part, int *value);
int cublasGetProperty(int part, int *value) { return cublasLtGetProperty(part, value); }
#endif

#ifdef NVML
int nvmlInitWithFlags(int flags) { return setting("STAND_IN_NVML", 0); }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, int size) { strcpy(text, "535.104.05"); return 0; }
int nvmlDeviceGetCount_v2(int *count) { device_count(count); return 0; }
int nvmlDeviceGetHandleByIndex_v2(int index, size_t *card) { *card = '0' + index; return 0; }
int nvmlDeviceGetUUID(size_t card, char *text, int size) { strcpy(text, "GPU-?"); text[4] = card; return 0; }
int nvmlDeviceGetName(size_t card, char *name, int size) { return device_name(name); }
int nvmlDeviceGetCudaComputeCapability(size_t card, int *major, int *minor) { *major = 8; *minor = 6; return 0; }
int nvmlDeviceGetMemoryInfo(size_t card, size_t *total) { *total = 40UL << 30; return 0; }
#endif
