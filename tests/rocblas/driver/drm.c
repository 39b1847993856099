/* The requests on a render node, from which libdrm learns what card it is. libdrm then finds the name by itself. */
#include "driver.h"

#include <drm/amdgpu_drm.h>

#define DRIVER_NAME "amdgpu"
#define MAJOR_VERSION 3
#define MINOR_VERSION 49
#define CLOCK_KILOHERTZ (NANOSECONDS_PER_SECOND / 1000)

/* libdrm asks twice: for the length of each text, and then for the text. */
static void put_text(char *buffer, __kernel_size_t *length, const char *text) {
    if (buffer) strncpy(buffer, text, *length);
    *length = strlen(text);
}

static int get_version(struct drm_version *version) {
    version->version_major = MAJOR_VERSION;
    version->version_minor = MINOR_VERSION;
    put_text(version->name, &version->name_len, DRIVER_NAME);
    put_text(version->date, &version->date_len, "0");
    put_text(version->desc, &version->desc_len, "simulated");
    return 0;
}

static uint32_t family_of(const struct card *card) {
    switch (card->gfx_major) {
    case 9: return AMDGPU_FAMILY_AI;
    case 10: return AMDGPU_FAMILY_NV;
    case 11: return AMDGPU_FAMILY_GC_11_0_0;
    }
    UNSUPPORTED("generation gfx%u", card->gfx_major);
}

static int answer(struct drm_amdgpu_info *query, const void *value, size_t size) {
    memcpy((void *)query->return_pointer, value, size < query->return_size ? size : query->return_size);
    return 0;
}

static int get_info(const struct card *card, struct drm_amdgpu_info *query) {
    const uint32_t yes = 1;
    const uint32_t engines_of_each_kind = 1;
    const uint32_t blank_register = 0;
    const struct drm_amdgpu_info_hw_ip engine = {.hw_ip_version_major = card->gfx_major};
    const struct drm_amdgpu_info_device device = {
        .device_id = card->device_id,
        .pci_rev = card->revision,
        .family = family_of(card),
        .ids_flags = card->integrated ? AMDGPU_IDS_FLAGS_FUSION : 0,
        .gpu_counter_freq = CLOCK_KILOHERTZ,
    };
    switch (query->query) {
    case AMDGPU_INFO_ACCEL_WORKING: return answer(query, &yes, sizeof yes);
    case AMDGPU_INFO_DEV_INFO: return answer(query, &device, sizeof device);
    case AMDGPU_INFO_HW_IP_COUNT: return answer(query, &engines_of_each_kind, sizeof engines_of_each_kind);
    case AMDGPU_INFO_HW_IP_INFO: return answer(query, &engine, sizeof engine);
    case AMDGPU_INFO_READ_MMR_REG: return answer(query, &blank_register, sizeof blank_register);
    }
    UNSUPPORTED("amdgpu query %#x", query->query);
}

int drm_request(const struct card *card, unsigned long request, void *arguments) {
    switch (_IOC_NR(request)) {
    case _IOC_NR(DRM_IOCTL_VERSION): return get_version(arguments);
    case _IOC_NR(DRM_IOCTL_AMDGPU_INFO): return get_info(card, arguments);
    }
    UNSUPPORTED("DRM request %#lx", _IOC_NR(request));
}
