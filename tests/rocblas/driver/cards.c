/* The cards of this machine, read from /sys. */
#include "driver.h"

#define MOST_CARDS 16
#define NODE "/sys/devices/virtual/kfd/kfd/topology/nodes/%u/"
#define PCI_DEVICE "/sys/class/drm/renderD%u/device/"

static struct card cards[MOST_CARDS];
static unsigned card_count;

static FILE *open_numbered(const char *pattern, unsigned number) {
    char path[256];
    snprintf(path, sizeof path, pattern, number);
    return fopen(path, "r");
}

/* Return the number that a file holds, or 0 if there is no such file. */
static uint64_t read_number(const char *pattern, unsigned number) {
    long value = 0;
    FILE *file = open_numbered(pattern, number);
    if (!file) return 0;
    fscanf(file, "%li", &value);
    fclose(file);
    return value;
}

/* Return one value from a file of lines such as "simd_count 192". */
static uint64_t read_property(const char *pattern, unsigned node, const char *wanted) {
    char name[64];
    uint64_t value;
    uint64_t found = 0;
    FILE *file = open_numbered(pattern, node);
    while (fscanf(file, "%63s %lu", name, &value) == 2) {
        if (strcmp(name, wanted) == 0) found = value;
    }
    fclose(file);
    return found;
}

static void read_cards(void) {
    /* Node 0 is the CPU. */
    for (unsigned node = 1; read_number(NODE "gpu_id", node); node++) {
        struct card *card = &cards[card_count++];
        card->gpu_id = read_number(NODE "gpu_id", node);
        card->render_minor = read_property(NODE "properties", node, "drm_render_minor");
        card->device_id = read_property(NODE "properties", node, "device_id");
        card->gfx_major = read_property(NODE "properties", node, "gfx_target_version") / 10000;
        card->memory_bytes = read_property(NODE "mem_banks/0/properties", node, "size_in_bytes");
        card->revision = read_number(PCI_DEVICE "revision", card->render_minor);
        card->integrated = read_number(SETTINGS "%u/integrated", node);
    }
}

const struct card *card_at(unsigned index) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_cards);
    return index < card_count ? &cards[index] : NULL;
}

const struct card *card_with_id(uint32_t gpu_id) {
    for (unsigned index = 0; card_at(index); index++) {
        if (cards[index].gpu_id == gpu_id) return &cards[index];
    }
    UNSUPPORTED("GPU id %u", gpu_id);
}

const struct card *card_with_minor(uint32_t render_minor) {
    for (unsigned index = 0; card_at(index); index++) {
        if (cards[index].render_minor == render_minor) return &cards[index];
    }
    UNSUPPORTED("render node %u", render_minor);
}
