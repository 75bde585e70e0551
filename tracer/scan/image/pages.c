#include "tracer/scan/image/pages.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/containers.h"
#include "tracer/scan/image/image.h"

/* From linux/fs.h of Linux 6.7, which is newer than the headers that we may be built with. */
struct scan_region {
    uint64_t start, end, categories;
};

struct scan_arguments {
    uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_arguments)
enum { SCAN_WP_MATCHING = 1, SCAN_CHECK_WPASYNC = 2 };
enum {
    IS_WP_ALLOWED = 1,
    IS_WRITTEN = 2,
    IS_FILE = 4,
    IS_PRESENT = 8,
    IS_SWAPPED = 16,
    IS_ZERO_PAGE = 32,
    IS_HUGE = 64,
};

/* In an entry of the pagemap file. */
enum { BIT_FILE = 61, BIT_SWAPPED = 62, BIT_PRESENT = 63 };

enum { REGIONS_AT_A_TIME = 512, ENTRIES_AT_A_TIME = 4096, PAGES_IN_A_SLICE = 8192 };
#define LARGEST_RESERVATION_READ (UINT64_C(1) << 30)

static void add_run(struct page_run **runs, struct page_run run)
{
    if (arrlen(*runs) && arrlast(*runs).end == run.start && arrlast(*runs).flags == run.flags)
        arrlast(*runs).end = run.end;
    else
        arrput(*runs, run);
}

static unsigned flags_of(uint64_t categories)
{
    /* A mapping that was moved keeps its pages' marks, but is no longer watched. */
    bool unchanged = (categories & (IS_WP_ALLOWED | IS_WRITTEN)) == IS_WP_ALLOWED;
    return (categories & IS_PRESENT ? PAGES_RESIDENT : 0u) |
           (categories & IS_FILE ? PAGES_OF_FILE : 0u) | (categories & IS_HUGE ? PAGES_HUGE : 0u) |
           (unchanged ? PAGES_UNCHANGED : 0u);
}

/* Goes as far as one call gets, and advances `arguments->start`. */
static bool scan(int pagemap, struct scan_arguments *arguments, struct page_run **runs)
{
    struct scan_region regions[REGIONS_AT_A_TIME];
    struct scan_arguments call = *arguments;
    call.size = sizeof call;
    call.vec = (uintptr_t)regions;
    call.vec_len = COUNT_OF(regions);
    /* Without this, page tables would be built for memory that has never been touched. */
    call.category_anyof_mask = IS_PRESENT | IS_SWAPPED;
    int count = ioctl(pagemap, SCAN_IOCTL, &call);
    if (count < 0)
        return false;
    arguments->start = call.walk_end;
    for (int i = 0; i < count; i++) {
        struct scan_region region = regions[i]; /* NOLINT: the kernel has filled it in */
        if (!(region.categories & IS_ZERO_PAGE))
            add_run(runs, (struct page_run){region.start, region.end, flags_of(region.categories)});
        /* Some kernels leave walk_end behind the last region that they have returned. */
        if (region.end > arguments->start)
            arguments->start = region.end;
    }
    return true;
}

bool pages_can_protect(int pagemap)
{
    struct scan_arguments nothing = {.size = sizeof nothing};
    /* ESRCH comes from a kernel that can, for memory that is gone. */
    return ioctl(pagemap, SCAN_IOCTL, &nothing) == 0 || errno == ESRCH;
}

/* This takes time for each page of the range, whether or not that exists. */
static void read_entries(int pagemap, uint64_t start, uint64_t end, struct page_run **runs)
{
    uint64_t entries[ENTRIES_AT_A_TIME];
    while (start < end) {
        uint64_t wanted = (end - start) / IMAGE_PAGE * sizeof *entries;
        ssize_t got = pread(pagemap, entries, wanted < sizeof entries ? wanted : sizeof entries,
                            (off_t)(start / IMAGE_PAGE * sizeof *entries));
        if (got <= 0)
            return;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, start += IMAGE_PAGE) {
            uint64_t categories = (entries[i] >> BIT_PRESENT & 1 ? IS_PRESENT : 0u) |
                                  (entries[i] >> BIT_SWAPPED & 1 ? IS_SWAPPED : 0u) |
                                  (entries[i] >> BIT_FILE & 1 ? IS_FILE : 0u);
            if (categories & (IS_PRESENT | IS_SWAPPED))
                add_run(runs, (struct page_run){start, start + IMAGE_PAGE, flags_of(categories)});
        }
    }
}

void pages_list(int pagemap, const struct mapping *mapping, uint64_t start, uint64_t end,
                struct page_run **runs)
{
    /* Telling a file's pages from others costs a cache miss for each. */
    struct scan_arguments arguments = {.start = start,
                                       .end = end,
                                       .return_mask = IS_WP_ALLOWED | IS_WRITTEN | IS_PRESENT |
                                                      IS_ZERO_PAGE | IS_HUGE |
                                                      (mapping->inode ? IS_FILE : 0u)};
    while (arguments.start < end && scan(pagemap, &arguments, runs)) {
    }
    bool is_reservation = !mapping->readable && end - start > LARGEST_RESERVATION_READ;
    if (!is_reservation)
        read_entries(pagemap, arguments.start, end, runs);
}

bool pages_protect(int pagemap, uint64_t *start, uint64_t end, struct page_run **runs)
{
    struct scan_arguments arguments = {.flags = SCAN_WP_MATCHING | SCAN_CHECK_WPASYNC,
                                       .start = *start,
                                       .end = end,
                                       .max_pages = PAGES_IN_A_SLICE,
                                       .category_mask = IS_WRITTEN,
                                       .return_mask = IS_WRITTEN};
    bool ok = scan(pagemap, &arguments, runs);
    *start = arguments.start;
    return ok;
}
