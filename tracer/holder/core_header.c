#include "tracer/holder/core_header.h"

#include <string.h>

#include "tracer/holder/journal.h"
#include "tracer/protocol/probe.h"

/* In version 1 the region began with the probe's state, and its code had the only magic number. */
enum {
    VERSION_1_FRAMES = 4739392,
    VERSION_1_FRAME_COUNT = 24657,
    VERSION_1_LOG = 4936648,
    VERSION_1_LOG_SIZE = 1 << 18,
    VERSION_1_CODE = 5201920,
};

/* No release makes a table that is larger. The target can write anything. */
#define MOST_TABLE_SIZE (UINT64_C(1) << 19)
_Static_assert(sizeof(struct probe_frames) <= MOST_TABLE_SIZE && PROBE_LOG_SIZE <= MOST_TABLE_SIZE,
               "the next attach must accept our own header");

static bool is_inside(const struct probe_header *header, uint64_t address, uint64_t size)
{
    return size <= MOST_TABLE_SIZE && size <= header->size &&
           address - header->start <= header->size - size;
}

static bool read_current(int memory, uint64_t address, struct probe_header *header)
{
    /* A recorder maps the headers of its targets too, but at other addresses. */
    return proc_peek(memory, address, header, sizeof *header) &&
           header->magic == PROBE_MAGIC_HEADER && header->version == PROBE_VERSION &&
           header->start == address && header->size <= JOURNAL_MOST_CORE_SIZE &&
           is_inside(header, header->enabled, 1) &&
           is_inside(header, header->log, header->log_size) &&
           header->frame_count <= MOST_TABLE_SIZE &&
           is_inside(header, header->frames, header->frame_count * sizeof(uint64_t));
}

/* Only its journal says how large such a region is, so `size` is the most that it can be. */
static bool read_version_1(int memory, uint64_t address, struct probe_header *header)
{
    *header = (struct probe_header){.version = 1,
                                    .start = address,
                                    .size = JOURNAL_MOST_CORE_SIZE,
                                    .enabled = address,
                                    .log = address + VERSION_1_LOG,
                                    .log_size = VERSION_1_LOG_SIZE,
                                    .frames = address + VERSION_1_FRAMES,
                                    .frame_count = VERSION_1_FRAME_COUNT};
    return proc_peek(memory, address + VERSION_1_CODE, &header->magic, sizeof header->magic) &&
           header->magic == PROBE_MAGIC_VERSION_1;
}

bool core_header_read(int memory, uint64_t address, struct probe_header *header)
{
    return read_current(memory, address, header) || read_version_1(memory, address, header);
}

static bool maps_our_file(const struct mapping *mapping)
{
    return strstr(mapping->path, "/memfd:" PROBE_FILE_NAME) == mapping->path;
}

bool core_header_find(int memory, const struct mapping *mapping, struct probe_header *header)
{
    if (mapping->executable && !mapping->inode)
        return read_version_1(memory, mapping->start - VERSION_1_CODE, header);
    /* Other shared mappings may be a device's, which it is not safe to read. */
    return (maps_our_file(mapping) || strstr(mapping->path, "/SYSV00000000") == mapping->path) &&
           read_current(memory, mapping->start, header);
}

bool core_header_is_missing(int memory, const struct mapping *mapping)
{
    struct probe_header header;
    return maps_our_file(mapping) && !mapping->readable && !mapping->offset &&
           !read_current(memory, mapping->start, &header);
}
