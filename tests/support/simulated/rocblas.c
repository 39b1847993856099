/* A simulated library with rocBLAS's ABI, which multiplies on the host.
 *
 * SIMULATED_VERSION     its version string
 * SIMULATED_SOLUTIONS   the indices that it lists
 * SIMULATED_REFUSED, SIMULATED_WRONG, SIMULATED_IDLE, SIMULATED_OVERRUN, SIMULATED_FATAL
 *                       indices that return invalid_value, get one element wrong, write nothing, write into C's
 *                       padding, or leave the device in error
 * SIMULATED_MIB         what rocblas_initialize takes on each device
 * SIMULATED_SEGFAULT    devices on which rocblas_initialize crashes
 * SIMULATED_STALE       devices that, unless initialized, go wrong once another device has been used after them
 */
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_HANDLE = 1, NOT_IMPLEMENTED = 2, INVALID_SIZE = 4, INVALID_VALUE = 11 };
enum { NONE = 111, TRANSPOSE = 112, F16 = 150, F32 = 151, F64 = 152, BF16 = 168, MOST = 64 };

extern int simulated_device, simulated_error;
extern size_t simulated_memory_used[];
int hipGetDeviceCount(int *count);

static int initialized[MOST], used[MOST], newest_device;

static int read_numbers(const char *variable, int *numbers) {
    char *text = getenv(variable);
    int count = 0;
    while (text && *text) numbers[count++] = strtol(text, &text, 10);
    return count;
}

static int is_in(const char *variable, int number) {
    int numbers[MOST];
    for (int count = read_numbers(variable, numbers); count--;)
        if (numbers[count] == number) return 1;
    return 0;
}

static double get(const void *matrix, int type, int at) {
    if (type == F64) return ((const double *)matrix)[at];
    if (type == F32) return ((const float *)matrix)[at];
    if (type == F16) return ((const _Float16 *)matrix)[at];
    return (union { uint32_t bits; float value; }){(uint32_t)((const uint16_t *)matrix)[at] << 16}.value;
}

static void put(void *matrix, int type, int at, double value) {
    if (type == F64) ((double *)matrix)[at] = value;
    else if (type == F32) ((float *)matrix)[at] = value;
    else if (type == F16) ((_Float16 *)matrix)[at] = value;
    else ((uint16_t *)matrix)[at] = (union { float value; uint32_t bits; }){value}.bits >> 16;
}

#define GEMM_PARAMETERS                                                                                              \
    int *handle, int op_a, int op_b, int m, int n, int k, const void *alpha, const void *a, int a_type, int lda,     \
        const void *b, int b_type, int ldb, const void *beta, const void *c, int c_type, int ldc, void *d,           \
        int d_type, int ldd, int compute_type, int algorithm

#ifndef BEFORE_ROCM_5_5
int rocblas_gemm_ex_get_solutions(GEMM_PARAMETERS, uint32_t flags, int *list, int *size) {
    int solutions[MOST], count = read_numbers("SIMULATED_SOLUTIONS", solutions);
    if (!handle) return INVALID_HANDLE;
    if (list) memcpy(list, solutions, sizeof(int) * (*size < count ? *size : count));
    else *size = count;
    return SUCCESS;
}
#endif

int rocblas_gemm_ex(GEMM_PARAMETERS, int32_t index, uint32_t flags) {
    if (!handle || *handle != simulated_device) return INVALID_HANDLE;
    if (lda < (op_a == NONE ? m : k) || ldb < (op_b == NONE ? k : n) || ldc < m || ldd != ldc) return INVALID_SIZE;
    if (algorithm != 1 || flags || compute_type != (a_type == F64 ? F64 : F32)) return NOT_IMPLEMENTED;
    if (is_in("SIMULATED_REFUSED", index) || (index && !is_in("SIMULATED_SOLUTIONS", index))) return INVALID_VALUE;
    if (is_in("SIMULATED_IDLE", index)) return SUCCESS;
    if (is_in("SIMULATED_FATAL", index)) simulated_error = 700;

    for (int j = 0; j < n; j++)
        for (int i = 0; i < m; i++) {
            double sum = 0;
            for (int p = 0; p < k; p++)
                sum += get(a, a_type, op_a == NONE ? i + p * lda : p + i * lda) *
                       get(b, b_type, op_b == NONE ? p + j * ldb : j + p * ldb);
            double before = get(beta, compute_type, 0) * get(c, c_type, i + j * ldc);
            put(d, d_type, i + j * ldd, get(alpha, compute_type, 0) * sum + before);
        }

    if (!used[simulated_device]++) newest_device = simulated_device;
    int stale = is_in("SIMULATED_STALE", simulated_device) && !initialized[simulated_device] &&
                newest_device != simulated_device;
    int last = m - 1 + (n - 1) * ldd;
    if (stale || is_in("SIMULATED_WRONG", index)) put(d, d_type, last, get(d, d_type, last) + 1);
    if (is_in("SIMULATED_OVERRUN", index) && ldd > m) put(d, d_type, m, 0.5);
    return SUCCESS;
}

void rocblas_initialize(void) {
    int count, mib[MOST] = {0};
    if (hipGetDeviceCount(&count)) abort();
    if (is_in("SIMULATED_SEGFAULT", simulated_device)) raise(SIGSEGV);
    read_numbers("SIMULATED_MIB", mib);
    if (!initialized[simulated_device]++)
        simulated_memory_used[simulated_device] += (size_t)mib[simulated_device] << 20;
}

int rocblas_create_handle(int **handle) {
    *handle = malloc(sizeof(int));
    **handle = simulated_device;
    return SUCCESS;
}

/* As the real one does, it aborts if HIP will not free its memory. */
int rocblas_destroy_handle(int *handle) {
    if (simulated_error) abort();
    free(handle);
    return SUCCESS;
}

int rocblas_get_version_string_size(size_t *size) { *size = strlen(getenv("SIMULATED_VERSION")) + 1; return SUCCESS; }

int rocblas_get_version_string(char *text, size_t size) {
    if (size <= strlen(getenv("SIMULATED_VERSION"))) return INVALID_SIZE;
    strcpy(text, getenv("SIMULATED_VERSION"));
    return SUCCESS;
}

const char *rocblas_status_to_string(int status) {
    return status == INVALID_VALUE ? "rocblas_status_invalid_value" : "a status that no simulated fault gives";
}
