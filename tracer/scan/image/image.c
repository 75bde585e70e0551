#include "tracer/scan/image/image.h"

#include <string.h>
#include <unistd.h>

#include "common/containers.h"

void image_destroy(struct image *image)
{
    if (image->release)
        image->release(image);
    FOR_EACH (mapping, image->mappings) {
        free(mapping->path);
        free(mapping->copied);
        free(mapping->resident);
    }
    FOR_EACH (thread, image->threads)
        free(thread->vector_state);
    arrfree(image->mappings);
    arrfree(image->threads);
    *image = (struct image){0};
}

uint64_t *image_new_bitmap(const struct image_mapping *mapping)
{
    return xcalloc((mapping->end - mapping->start) / IMAGE_PAGE / 64 + 1, sizeof(uint64_t));
}

const struct image_mapping *image_find_from(const struct image *image, uint64_t address)
{
    size_t low = 0, high = arrlenu(image->mappings);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (image->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < arrlenu(image->mappings) ? &image->mappings[low] : NULL;
}

const struct image_mapping *image_find(const struct image *image, uint64_t address)
{
    const struct image_mapping *mapping = image_find_from(image, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

bool image_is_file(const struct image_mapping *mapping)
{
    static const char *const anonymous[] = {"/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < COUNT_OF(anonymous); i++)
        if (strncmp(mapping->path, anonymous[i], strlen(anonymous[i])) == 0)
            return false;
    return mapping->path[0] == '/';
}

uint64_t image_next_copied(const struct image_mapping *mapping, uint64_t address)
{
    if (!mapping->bytes || address >= mapping->end)
        return mapping->end;
    uint64_t pages = (mapping->end - mapping->start) / IMAGE_PAGE;
    uint64_t page =
        address <= mapping->start ? 0 : (address - mapping->start + IMAGE_PAGE - 1) / IMAGE_PAGE;
    while (mapping->copied && page < pages && !image_bit(mapping->copied, page))
        page = mapping->copied[page / 64] >> (page % 64) ? page + 1 : (page / 64 + 1) * 64;
    return page < pages ? mapping->start + page * IMAGE_PAGE : mapping->end;
}

bool image_next_span(const struct image *image, uint64_t limit, struct image_span *span)
{
    limit &= ~(uint64_t)7;
    for (uint64_t at = span->end + -span->end % 8; at < limit;) {
        const struct image_mapping *mapping = image_find_from(image, at);
        if (!mapping)
            return false;
        uint64_t page = image_next_copied(mapping, at - at % IMAGE_PAGE);
        at = page > at ? page : at;
        if (at >= mapping->end || at >= limit)
            continue;
        uint64_t end = mapping->copied ? page + IMAGE_PAGE : mapping->end;
        while (end < limit && end < mapping->end &&
               image_bit(mapping->copied, (end - mapping->start) / IMAGE_PAGE))
            end += IMAGE_PAGE;
        *span = (struct image_span){
            .start = at,
            .end = end < limit ? end : limit,
            .words = (const uint64_t *)(mapping->bytes + (at - mapping->start)),
        };
        return true;
    }
    return false;
}

bool image_covers(const struct image *image, uint64_t address, uint64_t size)
{
    const struct image_mapping *mapping = image_find(image, address);
    while (mapping && size > mapping->end - address)
        mapping = image_find(image, mapping->end);
    return mapping != NULL;
}

const void *image_at(const struct image *image, uint64_t address, uint64_t size)
{
    const struct image_mapping *mapping = image_find(image, address);
    if (!mapping || !mapping->bytes || size > mapping->end - address)
        return NULL;
    return mapping->bytes + (address - mapping->start);
}

uint64_t image_word(const struct image *image, uint64_t address)
{
    const uint64_t *word = address % 8 ? NULL : image_at(image, address, sizeof *word);
    return word ? *word : 0;
}

static bool read_within_page(const struct image *image, uint64_t address, void *bytes, size_t size)
{
    const struct image_mapping *mapping = image_find(image, address);
    if (!mapping)
        return false;
    uint64_t offset = address - mapping->start;
    if (mapping->bytes && (!mapping->copied || image_bit(mapping->copied, offset / IMAGE_PAGE) ||
                           !image_is_file(mapping))) {
        memcpy(bytes, mapping->bytes + offset, size);
        return true;
    }
    if (!image_is_file(mapping) || !image->open_file)
        return false;
    AUTO_CLOSE int fd = image->open_file(image, mapping);
    /* A file's last page is filled up with zeros. */
    memset(bytes, 0, size);
    return fd >= 0 && pread(fd, bytes, size, (off_t)(mapping->offset + offset)) >= 0;
}

bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = IMAGE_PAGE - (address + done) % IMAGE_PAGE;
        if (part > size - done)
            part = size - done;
        if (!read_within_page(image, address + done, (char *)bytes + done, part))
            return false;
    }
    return true;
}
