/* Queues. A write to a doorbell cannot be noticed from here, so each queue's thread polls for work. */
#include "driver.h"

#define MOST_QUEUES 256 /* in a process's life: ids are not used again */
#define POLL_MICROSECONDS 200

/* An offset in /dev/kfd has what it is in its top two bits, and then the card. */
#define DOORBELL_PAGE (3ull << 62)
#define GPU_ID_SHIFT 46
#define DOORBELL_BYTES 8

static struct queue queues[MOST_QUEUES];
static atomic_uint queue_count;
static _Thread_local struct queue *served_here;

/* Let time pass. This is also where the thread of a destroyed queue ends. */
void queue_pause(void) {
    usleep(POLL_MICROSECONDS);
}

/* Report a page fault. The queue then stands still, and it is for ROCm to decide what becomes of the process. */
_Noreturn void queue_fault(uint64_t address) {
    if (!served_here) UNSUPPORTED("queue at %#lx, which is not the cards' memory", address);
    event_report_fault(served_here->card->gpu_id, address);
    for (;;) queue_pause();
}

_Noreturn static void *serve(void *queue) {
    served_here = queue;
    for (;;) {
        if (*served_here->read < *served_here->written) {
            served_here->serve_one(served_here);
        } else {
            queue_pause();
        }
    }
}

int queue_create(struct kfd_ioctl_create_queue_args *arguments) {
    if (arguments->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE) UNSUPPORTED("PM4 queue");
    uint32_t id = queue_count++;
    if (id >= MOST_QUEUES) return ENOMEM;

    bool is_compute = arguments->queue_type == KFD_IOC_QUEUE_TYPE_COMPUTE_AQL;
    struct queue *queue = &queues[id];
    *queue = (struct queue){
        .card = card_with_id(arguments->gpu_id),
        .ring = memory_at(arguments->ring_base_address, arguments->ring_size),
        .ring_bytes = arguments->ring_size,
        .written = memory_at(arguments->write_pointer_address, sizeof(uint64_t)),
        .read = memory_at(arguments->read_pointer_address, sizeof(uint64_t)),
        .serve_one = is_compute ? compute_serve_one : copy_engine_serve_one,
    };
    arguments->queue_id = id;
    arguments->doorbell_offset = DOORBELL_PAGE | (uint64_t)arguments->gpu_id << GPU_ID_SHIFT | id * DOORBELL_BYTES;
    return pthread_create(&queue->thread, NULL, serve, queue);
}

int queue_destroy(uint32_t id) {
    pthread_cancel(queues[id].thread);
    return pthread_join(queues[id].thread, NULL);
}
