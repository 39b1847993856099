/* Kernels. No GPU code is run: the few kernels that copy and fill are known by name, and their work is done here.
 * Every other kernel does nothing, so every product of rocBLAS is wrong. */
#include "driver.h"

#include <elf.h>

#define PAGE_BYTES 4096ull
#define FAULT_ADDRESS 0xbad000
#define FAULT_AFTER_MICROSECONDS 500000 /* so that the fault is still to come when the launch returns */

/* The arguments of HIP's kernels. */
struct hip_copy { uint64_t source, target, size; };
struct hip_fill { uint64_t target, pattern; uint32_t pattern_items, item_size; uint64_t end; };

/* The arguments of ROCr's, which work in phases. A copy has where each phase starts, and then where all end. */
struct position { uint64_t source, target; };
struct rocr_fill { uint64_t target, second_phase, end; uint32_t value, work_items; };
#define PHASES_IF_ALIGNED 4
#define PHASES_OTHERWISE 2

static const void *dynamic_table(const Elf64_Ehdr *image, int64_t tag) {
    const uint8_t *base = (const uint8_t *)image;
    const Elf64_Phdr *segment = (const void *)(base + image->e_phoff);
    while (segment->p_type != PT_DYNAMIC) segment++;
    const Elf64_Dyn *entry = (const void *)(base + segment->p_vaddr);
    while (entry->d_tag != tag) entry++;
    return base + entry->d_un.d_ptr;
}

static const char *symbol_at(const Elf64_Ehdr *image, uint64_t offset) {
    const Elf64_Sym *symbols = dynamic_table(image, DT_SYMTAB);
    const char *names = dynamic_table(image, DT_STRTAB);
    const struct { uint32_t buckets, symbols; } *counts = dynamic_table(image, DT_HASH);
    for (uint32_t index = 0; index < counts->symbols; index++) {
        if (symbols[index].st_value == offset) return names + symbols[index].st_name;
    }
    return NULL;
}

/* Return a kernel's name, from the ELF image that it was loaded with. ROCr's own kernels have neither. */
static const char *name_of(uint64_t kernel) {
    uint64_t allocation = memory_start_of(kernel);
    for (uint64_t page = kernel & -PAGE_BYTES; page >= allocation; page -= PAGE_BYTES) {
        const Elf64_Ehdr *image = memory_at(page, sizeof *image);
        if (memcmp(image->e_ident, ELFMAG, SELFMAG) == 0) return symbol_at(image, kernel - page);
    }
    return NULL;
}

static void run_hip_copy(const struct hip_copy *copy) {
    memory_copy(copy->target, copy->source, copy->size);
}

static void run_hip_fill(const struct hip_fill *fill) {
    uint64_t pattern_size = fill->pattern_items * fill->item_size;
    memory_fill(fill->target, fill->end - fill->target, memory_at(fill->pattern, pattern_size), pattern_size);
}

static void run_rocr_kernel(const void *arguments, uint32_t work_items) {
    const struct rocr_fill *fill = arguments;
    if (fill->work_items == work_items) { /* in a copy, that is the upper half of an address */
        memory_fill(fill->target, fill->end - fill->target, &fill->value, sizeof fill->value);
        return;
    }
    const struct position *start = arguments;
    bool is_aligned = start->source % sizeof(uint32_t) == start->target % sizeof(uint32_t);
    const struct position *end = start + (is_aligned ? PHASES_IF_ALIGNED : PHASES_OTHERWISE);
    memory_copy(start->target, start->source, end->source - start->source);
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

/* Whether a test has asked for this kernel to have a page fault, by the start of its name. */
static bool is_broken(const char *name) {
    char start[64] = {0};
    FILE *file = fopen(SETTINGS "broken_kernels", "r");
    if (!file) return false;
    fgets(start, sizeof start, file);
    fclose(file);
    return starts_with(name, start);
}

void kernel_run(const hsa_kernel_dispatch_packet_t *packet) {
    const char *name = name_of(packet->kernel_object);
    const void *arguments = memory_at((uint64_t)packet->kernarg_address, 1);

    if (!name) {
        run_rocr_kernel(arguments, packet->grid_size_x);
    } else if (is_broken(name)) {
        usleep(FAULT_AFTER_MICROSECONDS);
        queue_fault(FAULT_ADDRESS);
    } else if (strcmp(name, "__amd_rocclr_copyBuffer.kd") == 0) {
        run_hip_copy(arguments);
    } else if (strcmp(name, "__amd_rocclr_fillBufferAligned.kd") == 0) {
        run_hip_fill(arguments);
    } else if (starts_with(name, "__amd_rocclr_")) {
        UNSUPPORTED("kernel %s", name);
    }
}
