/* A simulated libcuda and HIP with three GPUs, which can be opened and given a pending fault. */
#define GPUS 3
#define PRIVATE GPUS /* the index of a context that is not a primary one */

static int started, calls, references[GPUS + 1], faults[GPUS + 1], waits[GPUS + 1], was_opened[GPUS + 1];
static int *current, *pushed_over, hip_device;

void simulate_open(int gpu) { started = 1; references[gpu]++; was_opened[gpu] = 1; current = &references[gpu]; }
void simulate_fault(int gpu, int status) { faults[gpu] = status; }
int simulated_waits(int gpu) { return waits[gpu]; }
int simulated_references(int gpu) { return references[gpu]; }
int simulated_was_opened(int gpu) { return was_opened[gpu]; }
int simulated_current(void) { return current ? current - references : -1; }
int simulated_hip_calls(void) { return calls; }

static int wait_for(int gpu) { waits[gpu]++; was_opened[gpu] = 1; return faults[gpu]; }
static const char *text_of(int status) { return status == 710 ? "device-side assert triggered" : 0; }

int cuCtxGetCurrent(int **context) { *context = current; return started ? 0 : 3; }
int cuCtxSynchronize(void) { return current ? wait_for(current - references) : 201; }
int cuCtxPushCurrent_v2(int *context) { pushed_over = current; current = context; return 0; }
int cuCtxPopCurrent_v2(int **context) { *context = current; current = pushed_over; return 0; }
int cuDeviceGetCount(int *count) { if (!started) return 3; *count = GPUS; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return 0; }
int cuDevicePrimaryCtxGetState(int gpu, unsigned *flags, int *active) { *active = references[gpu] > 0; return 0; }
int cuDevicePrimaryCtxRetain(int **context, int gpu) {
    was_opened[gpu] = 1;
    references[gpu]++;
    *context = &references[gpu];
    return 0;
}
int cuDevicePrimaryCtxRelease(int gpu) { references[gpu]--; return 0; }
int cuGetErrorString(int status, const char **text) { *text = text_of(status); return *text ? 0 : 1; }

/* Once a fault has come, HIP 7 answers every call with it, on any device, and does nothing else. */
static int hip_fault;
void simulate_fault_arriving(int gpu) { hip_fault = faults[gpu]; }

int hipGetDeviceCount(int *count) {
    calls++;
    if (!hip_fault) *count = GPUS;
    return hip_fault;
}
int hipDevicePrimaryCtxGetState(int gpu, unsigned *flags, int *active) {
    if (!hip_fault) *active = references[gpu] > 0;
    return hip_fault;
}
int hipGetDevice(int *gpu) { if (!hip_fault) *gpu = hip_device; return hip_fault; }
int hipSetDevice(int gpu) { if (!hip_fault) hip_device = gpu; return hip_fault; }
int hipDeviceSynchronize(void) { if (!hip_fault) hip_fault = wait_for(hip_device); return hip_fault; }
const char *hipGetErrorString(int status) { return text_of(status); }
