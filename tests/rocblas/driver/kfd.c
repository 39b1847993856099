/* The requests on /dev/kfd. */
#include "driver.h"

/* The interface of Linux 6.1. */
#define MAJOR_VERSION 1
#define MINOR_VERSION 11

#define FOUR_GIB (1ull << 32)
#define LDS_BASE (1ull << 48)
#define SCRATCH_BASE (2ull << 48)
#define FIRST_ADDRESS (1ull << 16)
#define LAST_ADDRESS ((1ull << 47) - 1)

static int get_version(struct kfd_ioctl_get_version_args *arguments) {
    arguments->major_version = MAJOR_VERSION;
    arguments->minor_version = MINOR_VERSION;
    return 0;
}

static int get_clock_counters(struct kfd_ioctl_get_clock_counters_args *arguments) {
    uint64_t now = now_in_nanoseconds();
    arguments->gpu_clock_counter = now;
    arguments->cpu_clock_counter = now;
    arguments->system_clock_counter = now;
    arguments->system_clock_freq = NANOSECONDS_PER_SECOND;
    return 0;
}

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *arguments) {
    struct kfd_process_device_apertures *apertures = (void *)arguments->kfd_process_device_apertures_ptr;
    unsigned count = 0;
    for (; count < arguments->num_of_nodes && card_at(count); count++) {
        apertures[count] = (struct kfd_process_device_apertures){
            .gpu_id = card_at(count)->gpu_id,
            .lds_base = LDS_BASE,
            .lds_limit = LDS_BASE + FOUR_GIB - 1,
            .scratch_base = SCRATCH_BASE,
            .scratch_limit = SCRATCH_BASE + FOUR_GIB - 1,
            .gpuvm_base = FIRST_ADDRESS,
            .gpuvm_limit = LAST_ADDRESS,
        };
    }
    arguments->num_of_nodes = count;
    return 0;
}

static int get_available_memory(struct kfd_ioctl_get_available_memory_args *arguments) {
    arguments->available = memory_available(card_with_id(arguments->gpu_id));
    return 0;
}

/* Every card can reach every allocation from the start, so there is nothing to map or unmap. */
static int map_or_unmap(struct kfd_ioctl_map_memory_to_gpu_args *arguments) {
    arguments->n_success = arguments->n_devices;
    return 0;
}

/* A negative mode asks for the present one. These cards cannot retry after a page fault. */
static int set_xnack_mode(struct kfd_ioctl_set_xnack_mode_args *arguments) {
    if (arguments->xnack_enabled > 0) return EPERM;
    arguments->xnack_enabled = 0;
    return 0;
}

int kfd_request(unsigned long request, void *arguments) {
    const uint32_t *id = arguments; /* what a request about one queue or one event starts with */

    /* As in the kernel, only the number counts: a request's size grows from release to release. */
    switch (_IOC_NR(request)) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION): return get_version(arguments);
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS): return get_clock_counters(arguments);
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW): return get_apertures(arguments);
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): return set_xnack_mode(arguments);

    case _IOC_NR(AMDKFD_IOC_AVAILABLE_MEMORY): return get_available_memory(arguments);
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU): return memory_allocate(arguments);
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU): return memory_free(arguments);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU): return map_or_unmap(arguments);
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): return map_or_unmap(arguments);

    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE): return queue_create(arguments);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE): return queue_destroy(*id);

    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT): return event_create(arguments);
    case _IOC_NR(AMDKFD_IOC_DESTROY_EVENT): return event_destroy(*id);
    case _IOC_NR(AMDKFD_IOC_SET_EVENT): return event_set(*id);
    case _IOC_NR(AMDKFD_IOC_RESET_EVENT): return event_reset(*id);
    case _IOC_NR(AMDKFD_IOC_WAIT_EVENTS): return event_wait(arguments);

    /* These matter only to real hardware. */
    case _IOC_NR(AMDKFD_IOC_ACQUIRE_VM):
    case _IOC_NR(AMDKFD_IOC_GET_TILE_CONFIG):
    case _IOC_NR(AMDKFD_IOC_SET_CU_MASK):
    case _IOC_NR(AMDKFD_IOC_SET_MEMORY_POLICY):
    case _IOC_NR(AMDKFD_IOC_SET_SCRATCH_BACKING_VA):
    case _IOC_NR(AMDKFD_IOC_SET_TRAP_HANDLER):
    case _IOC_NR(AMDKFD_IOC_UPDATE_QUEUE): return 0;

    /* What a kernel without shared virtual memory says. */
    case _IOC_NR(AMDKFD_IOC_SVM): return EPERM;
    }
    UNSUPPORTED("KFD request %#lx", _IOC_NR(request));
}
