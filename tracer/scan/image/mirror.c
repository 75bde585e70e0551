#include "tracer/scan/image/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/containers.h"
#include "common/units.h"
#include "tracer/scan/image/image.h"

#define MARGIN (UINT64_C(1) << 30)
#define HUGE_PAGE (UINT64_C(2) << 20)

static uint64_t page_of(const struct window *window, uint64_t address)
{
    return (address - window->start) / IMAGE_PAGE;
}

static void set_bits(uint64_t *bitmap, uint64_t first, uint64_t end, bool value)
{
    while (first < end) {
        uint64_t count = 64 - first % 64 < end - first ? 64 - first % 64 : end - first;
        uint64_t mask = UINT64_MAX >> (64 - count) << (first % 64);
        uint64_t word = value ? bitmap[first / 64] | mask : bitmap[first / 64] & ~mask;
        /* The bitmap of a huge reservation takes no memory until it is written. */
        if (word != bitmap[first / 64])
            bitmap[first / 64] = word;
        first += count;
    }
}

/* The first bit from `first` on that has this value, or `end`. */
static uint64_t find_bit(const uint64_t *bitmap, uint64_t first, uint64_t end, bool value)
{
    while (first < end) {
        uint64_t word = (value ? bitmap[first / 64] : ~bitmap[first / 64]) >> (first % 64);
        if (word) {
            first += (uint64_t)__builtin_ctzll(word);
            break;
        }
        first += 64 - first % 64;
    }
    return first < end ? first : end;
}

static void close_window(const struct window *window)
{
    munmap(window->bytes, window->end - window->start);
    free(window->filled);
    free(window->current);
}

static bool open_window(struct mirror *mirror, uint64_t start, uint64_t end, struct error *error)
{
    uint64_t size = end - start;
    struct window window = {.start = start, .end = end, .offset = mirror->file_size};
    if (mirror->file >= 0 && ftruncate(mirror->file, mirror->file_size += (off_t)size) != 0)
        return FAIL(error, "the temporary file cannot grow: %s; set TMPDIR to another folder",
                    strerror(errno));
    int flags = mirror->file >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    window.bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, mirror->file, window.offset);
    if (window.bytes == MAP_FAILED)
        return FAIL(error,
                    "alloctrace cannot reserve %s of addresses for the image: %s; see ulimit -v",
                    units_size((int64_t)size).text, strerror(errno));
    /* If we crash, the target's secrets stay out of our core file. */
    madvise(window.bytes, size, MADV_DONTDUMP);
    window.filled = xcalloc(size / IMAGE_PAGE / 64 + 1, sizeof(uint64_t));
    window.current = xcalloc(size / IMAGE_PAGE / 64 + 1, sizeof(uint64_t));
    arrput(mirror->windows, window);
    return true;
}

struct window *mirror_window(const struct mirror *mirror, uint64_t address)
{
    FOR_EACH (window, mirror->windows)
        if (address >= window->start && address < window->end)
            return window;
    return NULL;
}

bool mirror_cover(struct mirror *mirror, uint64_t start, uint64_t end, struct error *error)
{
    const struct window *found = mirror_window(mirror, start);
    if (found && end <= found->end)
        return true;
    uint64_t low = start > MARGIN ? start - MARGIN : 0, high = end + MARGIN;
    uint64_t floor = 0, ceiling = UINT64_MAX;
    for (ptrdiff_t i = arrlen(mirror->windows) - 1; i >= 0; i--) {
        struct window other = mirror->windows[i];
        if (other.end <= start) {
            floor = other.end > floor ? other.end : floor;
        } else if (other.start >= end) {
            ceiling = other.start < ceiling ? other.start : ceiling;
        } else {
            low = other.start < low ? other.start : low;
            high = other.end > high ? other.end : high;
            close_window(&other);
            arrdelswap(mirror->windows, (size_t)i);
        }
    }
    return open_window(mirror, low > floor ? low : floor, high < ceiling ? high : ceiling, error);
}

bool mirror_prepare(const struct mirror *mirror, const struct window *window, uint64_t start,
                    uint64_t end, struct error *error)
{
    uint64_t last = page_of(window, end);
    if (find_bit(window->filled, page_of(window, start), last, false) == last)
        return true;
    if (mirror->file >= 0) {
        int cause = posix_fallocate(mirror->file, window->offset + (off_t)(start - window->start),
                                    (off_t)(end - start));
        return !cause ||
               FAIL(error, "the temporary file cannot grow: %s; set TMPDIR to another folder",
                    strerror(cause));
    }
    /* Huge pages make both the copy and the analysis faster, but only full ones cost no memory. */
    uintptr_t low = ((uintptr_t)mirror_place(window, start) + HUGE_PAGE - 1) & ~(HUGE_PAGE - 1);
    uintptr_t high = (uintptr_t)mirror_place(window, end) & ~(HUGE_PAGE - 1);
    if (low < high)
        madvise((void *)low, high - low, MADV_HUGEPAGE);
    return true;
}

void mirror_mark_copied(struct window *window, uint64_t start, uint64_t end)
{
    set_bits(window->filled, page_of(window, start), page_of(window, end), true);
    set_bits(window->current, page_of(window, start), page_of(window, end), true);
}

void mirror_mark_changed(struct window *window, uint64_t start, uint64_t end)
{
    set_bits(window->current, page_of(window, start), page_of(window, end), false);
}

bool mirror_next_stale(const struct window *window, uint64_t limit, uint64_t *start, uint64_t *end)
{
    uint64_t last = page_of(window, limit);
    uint64_t first = find_bit(window->current, page_of(window, *end), last, false);
    *start = window->start + first * IMAGE_PAGE;
    *end = window->start + find_bit(window->current, first, last, true) * IMAGE_PAGE;
    return first < last;
}

void mirror_clear(struct window *window, uint64_t start, uint64_t end)
{
    uint64_t last = page_of(window, end);
    for (uint64_t page = page_of(window, start);
         (page = find_bit(window->filled, page, last, true)) < last; page++)
        memset(window->bytes + page * IMAGE_PAGE, 0, IMAGE_PAGE);
}

void mirror_destroy(struct mirror *mirror)
{
    FOR_EACH (window, mirror->windows)
        close_window(window);
    arrfree(mirror->windows);
    memory_close_at(&mirror->file);
    mirror->file = -1;
}
