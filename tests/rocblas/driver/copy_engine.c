/* A queue of the copy engine (SDMA). Its commands differ in length, so its read and written marks count bytes. */
#include "driver.h"

enum operation { NOTHING = 0, COPY = 1, FENCE = 5, TRAP = 6, POLL = 8, ADD = 10, FILL = 11, TIME = 13, FLUSH = 17 };

#define SIZE_MASK 0x3fffffff
#define PADDING_MASK 0x3fff
#define EVENT_MASK 0xfffffff

struct header {
    uint8_t operation;
    uint8_t variant;
    uint16_t options;
};

/* The commands, as the hardware lays them out. */
#pragma pack(push, 4)
struct copy { struct header header; uint32_t last_byte, options; uint64_t source, target; };
struct fence { struct header header; uint64_t address; uint32_t value; };
struct trap { struct header header; uint32_t event; };
struct poll { struct header header; uint64_t address; uint32_t value, mask, retries; };
struct add { struct header header; uint64_t address, amount, unused; uint32_t interval; };
struct fill { struct header header; uint64_t target; uint32_t value, last_word_offset; };
struct time { struct header header; uint64_t address; };
struct flush { struct header header; uint32_t range_and_options[4]; };
#pragma pack(pop)

/* Each of these runs a command, and returns its length. */

static size_t run_padding(const struct header *header) {
    return sizeof *header + (header->options & PADDING_MASK) * sizeof(uint32_t);
}

static size_t run_copy(const struct copy *copy) {
    if (copy->header.variant) UNSUPPORTED("copy that is not linear");
    memory_copy(copy->target, copy->source, (copy->last_byte & SIZE_MASK) + 1);
    return sizeof *copy;
}

static size_t run_fence(const struct fence *fence) {
    _Atomic uint32_t *word = memory_at(fence->address, sizeof *word);
    *word = fence->value;
    return sizeof *fence;
}

static size_t run_trap(const struct trap *trap) {
    event_set(trap->event & EVENT_MASK);
    return sizeof *trap;
}

static size_t run_poll(const struct poll *poll) {
    bool polls_memory = poll->header.options >> 15; /* otherwise it is a register, polled to flush a cache */
    if (polls_memory) {
        _Atomic uint32_t *word = memory_at(poll->address, sizeof *word);
        while ((*word & poll->mask) != poll->value) queue_pause();
    }
    return sizeof *poll;
}

static size_t run_add(const struct add *add) {
    _Atomic uint64_t *sum = memory_at(add->address, sizeof *sum);
    *sum += add->amount;
    return sizeof *add;
}

static size_t run_fill(const struct fill *fill) {
    uint32_t value = fill->value;
    memory_fill(fill->target, (fill->last_word_offset & SIZE_MASK) + sizeof value, &value, sizeof value);
    return sizeof *fill;
}

static size_t run_time(const struct time *time) {
    uint64_t *stamp = memory_at(time->address, sizeof *stamp);
    *stamp = now_in_nanoseconds();
    return sizeof *time;
}

static size_t run(const void *command) {
    const struct header *header = command;
    switch (header->operation) {
    case NOTHING: return run_padding(command);
    case COPY: return run_copy(command);
    case FENCE: return run_fence(command);
    case TRAP: return run_trap(command);
    case POLL: return run_poll(command);
    case ADD: return run_add(command);
    case FILL: return run_fill(command);
    case TIME: return run_time(command);
    case FLUSH: return sizeof(struct flush);
    }
    UNSUPPORTED("copy engine command %u", header->operation);
}

void copy_engine_serve_one(struct queue *queue) {
    *queue->read += run(queue->ring + *queue->read % queue->ring_bytes);
}
