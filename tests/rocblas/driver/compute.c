/* A compute queue, whose packets are those of the HSA specification. Its read and written marks count packets. */
#include "driver.h"

#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

#define PACKET_TYPE_MASK 0xff
#define DEPENDENCIES 5 /* of a barrier */
#define VENDOR_CACHE_COMMANDS 1 /* the kind of vendor packet with which ROCr flushes caches */

/* Every kind has its header and its completion signal in the same place. */
union packet {
    _Atomic uint16_t header;
    hsa_kernel_dispatch_packet_t dispatch;
    hsa_barrier_and_packet_t barrier;
    hsa_amd_barrier_value_packet_t vendor;
};

static amd_signal_t *signal_at(hsa_signal_t signal) {
    return memory_at(signal.handle, sizeof(amd_signal_t));
}

static void wait_for_dependencies(const hsa_barrier_and_packet_t *barrier) {
    for (int index = 0; index < DEPENDENCIES; index++) {
        hsa_signal_t dependency = barrier->dep_signal[index];
        while (dependency.handle && signal_at(dependency)->value != 0) queue_pause();
    }
}

static bool is_satisfied(const hsa_amd_barrier_value_packet_t *barrier) {
    int64_t value = signal_at(barrier->signal)->value & barrier->mask;
    switch (barrier->cond) {
    case HSA_SIGNAL_CONDITION_EQ: return value == barrier->value;
    case HSA_SIGNAL_CONDITION_NE: return value != barrier->value;
    case HSA_SIGNAL_CONDITION_LT: return value < barrier->value;
    default: return value >= barrier->value;
    }
}

static void run_vendor_packet(const hsa_amd_barrier_value_packet_t *packet) {
    uint8_t kind = packet->header.AmdFormat;
    if (kind == VENDOR_CACHE_COMMANDS) return;
    if (kind != HSA_AMD_PACKET_TYPE_BARRIER_VALUE) UNSUPPORTED("vendor packet %u", kind);
    while (packet->signal.handle && !is_satisfied(packet)) queue_pause();
}

static void complete(hsa_signal_t completion, uint64_t start_time) {
    amd_signal_t *signal = signal_at(completion);
    uint32_t event = signal->event_mailbox_ptr ? signal->event_id : 0; /* once it is complete, it may be freed */
    signal->start_ts = start_time;
    signal->end_ts = now_in_nanoseconds();
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (event) event_set(event);
}

void compute_serve_one(struct queue *queue) {
    union packet *packet = (void *)(queue->ring + *queue->read * sizeof(union packet) % queue->ring_bytes);
    uint64_t start_time = now_in_nanoseconds();

    int type = packet->header & PACKET_TYPE_MASK;
    switch (type) {
    case HSA_PACKET_TYPE_INVALID: queue_pause(); return; /* its place is taken, but it is not written yet */
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: kernel_run(&packet->dispatch); break;
    case HSA_PACKET_TYPE_BARRIER_AND: wait_for_dependencies(&packet->barrier); break;
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC: run_vendor_packet(&packet->vendor); break;
    default: UNSUPPORTED("compute packet %d", type);
    }

    hsa_signal_t completion = packet->dispatch.completion_signal;
    packet->header = HSA_PACKET_TYPE_INVALID;
    *queue->read += 1;
    if (completion.handle) complete(completion, start_time);
}
