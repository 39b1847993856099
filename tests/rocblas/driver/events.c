/* Events: what a thread sleeps on until a card interrupts, or another thread wakes it. */
#include "driver.h"

#define EVENT_PAGE_OFFSET (2ull << 62) /* the top two bits of an offset in /dev/kfd say what it is */
#define NANOSECONDS_PER_MILLISECOND 1000000ull

struct event {
    bool exists;
    uint32_t type;
    bool resets_itself;
    bool is_set;
    uint64_t times_set; /* every sleeper wakes, though the first of them resets the event */
    struct kfd_hsa_memory_exception_data fault;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct event events[KFD_SIGNAL_EVENT_LIMIT];

int event_create(struct kfd_ioctl_create_event_args *arguments) {
    pthread_mutex_lock(&lock);
    uint32_t id = 1; /* to ROCr, 0 is no event */
    while (id < KFD_SIGNAL_EVENT_LIMIT && events[id].exists) id++;
    if (id < KFD_SIGNAL_EVENT_LIMIT) {
        events[id] = (struct event){true, arguments->event_type, arguments->auto_reset};
    }
    pthread_mutex_unlock(&lock);
    if (id == KFD_SIGNAL_EVENT_LIMIT) return ENOSPC;

    arguments->event_id = id;
    arguments->event_slot_index = id;
    arguments->event_trigger_data = id;
    arguments->event_page_offset = EVENT_PAGE_OFFSET;
    return 0;
}

int event_destroy(uint32_t id) {
    pthread_mutex_lock(&lock);
    events[id].exists = false;
    pthread_mutex_unlock(&lock);
    return 0;
}

int event_set(uint32_t id) {
    pthread_mutex_lock(&lock);
    events[id].is_set = true;
    events[id].times_set++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return 0;
}

int event_reset(uint32_t id) {
    pthread_mutex_lock(&lock);
    events[id].is_set = false;
    pthread_mutex_unlock(&lock);
    return 0;
}

void event_report_fault(uint32_t gpu_id, uint64_t address) {
    for (uint32_t id = 0; id < KFD_SIGNAL_EVENT_LIMIT; id++) {
        if (!events[id].exists || events[id].type != KFD_IOC_EVENT_MEMORY) continue;
        events[id].fault = (struct kfd_hsa_memory_exception_data){
            .failure.NotPresent = 1,
            .va = address,
            .gpu_id = gpu_id,
        };
        event_set(id);
    }
}

/* Take the events that have been set since the wait began, and return whether there were any. */
static bool take_any(struct kfd_event_data *awaited, const uint64_t *times_set_before, uint32_t count) {
    bool found = false;
    for (uint32_t index = 0; index < count; index++) {
        struct event *event = &events[awaited[index].event_id];
        if (!event->is_set && event->times_set == times_set_before[index]) continue;
        if (event->resets_itself) event->is_set = false;
        if (event->type == KFD_IOC_EVENT_MEMORY) awaited[index].memory_exception_data = event->fault;
        found = true;
    }
    return found;
}

int event_wait(struct kfd_ioctl_wait_events_args *arguments) {
    struct kfd_event_data *awaited = (void *)arguments->events_ptr;
    uint32_t count = arguments->num_events;
    if (arguments->wait_for_all && count > 1) UNSUPPORTED("wait for all of %u events", count);

    /* The longest timeout means "for ever", and is 49 days. */
    uint64_t end = now_in_nanoseconds() + arguments->timeout * NANOSECONDS_PER_MILLISECOND;
    struct timespec deadline = {end / NANOSECONDS_PER_SECOND, end % NANOSECONDS_PER_SECOND};

    pthread_mutex_lock(&lock);
    uint64_t times_set_before[count];
    for (uint32_t index = 0; index < count; index++) {
        times_set_before[index] = events[awaited[index].event_id].times_set;
    }
    arguments->wait_result = KFD_IOC_WAIT_RESULT_COMPLETE;
    while (!take_any(awaited, times_set_before, count)) {
        if (pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &deadline) == ETIMEDOUT) {
            arguments->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
    return 0;
}
