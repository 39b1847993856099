/* A simulated driver before 530, to preload: it refuses to launch a kernel with over 4,096 bytes of parameters. */
#include <dlfcn.h>
#include <stddef.h>

enum { NOT_SUPPORTED = 801, OLD_LIMIT = 4096 };

int cuLaunchKernel(void *kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                   unsigned block_z, unsigned shared, void *stream, void **parameters, void **extra) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*describe)(void *, size_t, size_t *, size_t *) = dlsym(driver, "cuFuncGetParamInfo"); /* driver 550 on */
    __typeof__(&cuLaunchKernel) launch = dlsym(driver, "cuLaunchKernel");

    size_t offset, size;
    for (size_t index = 0; describe(kernel, index, &offset, &size) == 0; index++)
        if (offset + size > OLD_LIMIT) return NOT_SUPPORTED;
    return launch(kernel, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
}
