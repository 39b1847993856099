/* The way into the driver: ioctl, mmap and fstat on its device files. Each of those files is /dev/zero in disguise. */
#include "driver.h"

#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define DEV_ZERO makedev(1, 5)
#define DRM_MAJOR 226

struct device_file {
    bool is_kfd;
    const struct card *card; /* of a render node */
};

static struct device_file identify(int descriptor) {
    struct device_file file = {0};
    struct stat status;
    if (syscall(SYS_fstat, descriptor, &status) != 0 || status.st_rdev != DEV_ZERO) return file;

    char link[64];
    char path[64] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    readlink(link, path, sizeof path - 1);

    unsigned minor;
    if (sscanf(path, "/dev/dri/renderD%u", &minor) == 1) file.card = card_with_minor(minor);
    file.is_kfd = strcmp(path, "/dev/kfd") == 0;
    return file;
}

EXPORTED int ioctl(int descriptor, unsigned long request, ...) {
    va_list rest;
    va_start(rest, request);
    void *arguments = va_arg(rest, void *);
    va_end(rest);

    struct device_file file = identify(descriptor);
    if (!file.is_kfd && !file.card) return syscall(SYS_ioctl, descriptor, request, arguments);

    int error = file.is_kfd ? kfd_request(request, arguments) : drm_request(file.card, request, arguments);
    if (!error) return 0;
    errno = error;
    return -1;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    if (!(flags & MAP_ANONYMOUS)) {
        struct device_file file = identify(descriptor);
        if (file.card) descriptor = memory_file();
        /* Doorbells and registers, which no card here looks at. /proc/PID/maps shows the name and the offset that
         * it would show on real hardware, but only for a private mapping. */
        if (file.is_kfd) flags = (flags & ~MAP_SHARED) | MAP_PRIVATE;
    }
    return (void *)syscall(SYS_mmap, address, size, protection, flags, descriptor, offset);
}

/* libdrm tells cards apart by their device numbers. */
EXPORTED int fstat(int descriptor, struct stat *status) {
    if (syscall(SYS_fstat, descriptor, status) != 0) return -1;
    const struct card *card = status->st_rdev == DEV_ZERO ? identify(descriptor).card : NULL;
    if (card) status->st_rdev = makedev(DRM_MAJOR, card->render_minor);
    return 0;
}

EXPORTED int fstat64(int descriptor, struct stat64 *status) {
    return fstat(descriptor, (struct stat *)status);
}

EXPORTED void *mmap64(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    return mmap(address, size, protection, flags, descriptor, offset);
}
