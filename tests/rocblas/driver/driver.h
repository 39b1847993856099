/* A simulated amdgpu kernel driver, and the cards behind it. ROCr, HIP, rocBLAS and libdrm run on it unchanged.
 *
 * It is a library that every process of a simulated machine preloads, so each process has the cards to itself.
 * cards.py writes what the driver would show in /sys, and this reads the cards from there.
 *
 *   syscalls.c      takes over the system calls on /dev/kfd and /dev/dri/renderD*
 *   cards.c         reads the cards
 *   kfd.c, drm.c    answer the requests on each of them
 *   memory.c        the memory that the cards can reach
 *   events.c        the interrupts that wake a waiting thread
 *   queues.c        a thread for each queue, which serves it through compute.c or copy_engine.c
 *   kernels.c       does the work of the kernels that copy and fill. No other kernel does anything
 *
 * A function that answers a request returns 0 or an errno.
 */
#pragma once
#define _GNU_SOURCE
#include <errno.h>
#include <hsa/hsa.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
#define SETTINGS "/run/simulated-amdgpu/" /* what the simulation must know, and /sys does not show */
#define NANOSECONDS_PER_SECOND 1000000000ull

/* What is not simulated must never look like success. */
#define UNSUPPORTED(...) (fprintf(stderr, "simulated amdgpu: unsupported " __VA_ARGS__), fputc('\n', stderr), abort())

static inline uint64_t now_in_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

/* cards.c */
struct card {
    uint32_t gpu_id;
    uint32_t render_minor;
    uint32_t device_id;
    uint32_t revision;
    uint32_t gfx_major;
    uint64_t memory_bytes;
    bool integrated;
};
const struct card *card_at(unsigned index); /* NULL after the last */
const struct card *card_with_id(uint32_t gpu_id);
const struct card *card_with_minor(uint32_t render_minor);

/* kfd.c and drm.c */
int kfd_request(unsigned long request, void *arguments);
int drm_request(const struct card *card, unsigned long request, void *arguments);

/* memory.c */
int memory_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments);
int memory_free(struct kfd_ioctl_free_memory_of_gpu_args *arguments);
int memory_file(void);
uint64_t memory_available(const struct card *card);
uint64_t memory_start_of(uint64_t address);
void *memory_at(uint64_t address, uint64_t size);
void memory_copy(uint64_t target, uint64_t source, uint64_t size);
void memory_fill(uint64_t target, uint64_t size, const void *pattern, uint64_t pattern_size);

/* events.c */
int event_create(struct kfd_ioctl_create_event_args *arguments);
int event_destroy(uint32_t id);
int event_set(uint32_t id);
int event_reset(uint32_t id);
int event_wait(struct kfd_ioctl_wait_events_args *arguments);
void event_report_fault(uint32_t gpu_id, uint64_t address);

/* queues.c */
struct queue {
    const struct card *card;
    uint8_t *ring;
    uint64_t ring_bytes;
    _Atomic uint64_t *written; /* how far the process has written, and the card has read. Neither wraps */
    _Atomic uint64_t *read;
    void (*serve_one)(struct queue *queue);
    pthread_t thread;
};
int queue_create(struct kfd_ioctl_create_queue_args *arguments);
int queue_destroy(uint32_t id);
void queue_pause(void);
_Noreturn void queue_fault(uint64_t address);

/* compute.c, copy_engine.c and kernels.c */
void compute_serve_one(struct queue *queue);
void copy_engine_serve_one(struct queue *queue);
void kernel_run(const hsa_kernel_dispatch_packet_t *packet);
