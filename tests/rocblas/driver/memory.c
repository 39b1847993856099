/* The memory that the cards can reach, and how much of each card's own is taken.
 *
 * The driver's memory is one sparse file. The process maps the parts that it may see, through a render node, while
 * the cards see all of it. So touching device memory from the host crashes, as it does on real hardware.
 */
#include "driver.h"

#define FILE_BYTES (1ull << 40)

struct allocation {
    struct allocation *next;
    uint64_t address; /* as the cards know it */
    uint64_t size;
    uint8_t *bytes;
    bool is_in_file;
    const struct card *owner; /* NULL unless it takes a card's own memory */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocation *allocations;
static int file = -1;
static uint8_t *file_bytes;
static uint64_t file_used; /* no part is used twice */

static void create_file(void) {
    file = memfd_create("simulated-amdgpu", MFD_CLOEXEC);
    ftruncate(file, FILE_BYTES);
    file_bytes = mmap(NULL, FILE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file, 0);
    madvise(file_bytes, FILE_BYTES, MADV_DONTDUMP);
}

int memory_file(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_file);
    return file;
}

uint64_t memory_available(const struct card *card) {
    uint64_t available = card->memory_bytes;
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each; each = each->next) {
        if (each->owner == card) available -= each->size;
    }
    pthread_mutex_unlock(&lock);
    return available;
}

int memory_allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments) {
    const struct card *owner = NULL;
    if (arguments->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM) {
        owner = card_with_id(arguments->gpu_id);
        if (arguments->size > memory_available(owner)) return ENOMEM;
    }
    memory_file();

    struct allocation *allocation = malloc(sizeof *allocation);
    *allocation = (struct allocation){.address = arguments->va_addr, .size = arguments->size, .owner = owner};
    pthread_mutex_lock(&lock);
    if (arguments->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR) {
        allocation->bytes = (uint8_t *)arguments->mmap_offset; /* the process lends memory of its own */
    } else {
        allocation->is_in_file = true;
        allocation->bytes = file_bytes + file_used;
        arguments->mmap_offset = file_used;
        file_used += allocation->size;
    }
    allocation->next = allocations;
    allocations = allocation;
    pthread_mutex_unlock(&lock);

    arguments->handle = (uint64_t)allocation;
    return 0;
}

int memory_free(struct kfd_ioctl_free_memory_of_gpu_args *arguments) {
    struct allocation *allocation = (struct allocation *)arguments->handle;
    pthread_mutex_lock(&lock);
    struct allocation **link = &allocations;
    while (*link != allocation) link = &(*link)->next;
    *link = allocation->next;
    pthread_mutex_unlock(&lock);

    if (allocation->is_in_file) madvise(allocation->bytes, allocation->size, MADV_REMOVE);
    free(allocation);
    return 0;
}

/* Return the allocation that holds all of a range. Going outside one is a page fault of the card's. */
static struct allocation holder_of(uint64_t address, uint64_t size) {
    struct allocation holder = {0};
    pthread_mutex_lock(&lock);
    for (struct allocation *each = allocations; each && !holder.size; each = each->next) {
        if (each->address <= address && address + size <= each->address + each->size) holder = *each;
    }
    pthread_mutex_unlock(&lock);
    if (!holder.size) queue_fault(address);
    return holder;
}

uint64_t memory_start_of(uint64_t address) {
    return holder_of(address, 1).address;
}

void *memory_at(uint64_t address, uint64_t size) {
    struct allocation holder = holder_of(address, size);
    return holder.bytes + (address - holder.address);
}

void memory_copy(uint64_t target, uint64_t source, uint64_t size) {
    memmove(memory_at(target, size), memory_at(source, size), size);
}

void memory_fill(uint64_t target, uint64_t size, const void *pattern, uint64_t pattern_size) {
    uint8_t *bytes = memory_at(target, size);
    for (uint64_t done = 0; done + pattern_size <= size; done += pattern_size) {
        memcpy(bytes + done, pattern, pattern_size);
    }
}
