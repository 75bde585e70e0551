/* Which pages of a live process exist, from its /proc/PID/pagemap. Nothing here touches a page. */
#pragma once

#include "tracer/linux/proc.h"

enum page_flag {
    PAGES_RESIDENT = 1, /* and otherwise in swap */
    PAGES_OF_FILE = 2,  /* the file's own page, and no private copy */
    PAGES_HUGE = 4,
    PAGES_UNCHANGED = 8, /* not written since pages_protect */
};

/* Neighbouring pages that are alike. */
struct page_run {
    uint64_t start, end;
    unsigned flags; /* a set of `enum page_flag` */
};

/* Whether the kernel has PAGEMAP_SCAN (Linux 6.7), which pages_protect needs. */
bool pages_can_protect(int pagemap);

/*
 * Adds the runs of a part of `mapping` to an stb_ds array. Pages that were only read are left out.
 */
void pages_list(int pagemap, const struct mapping *mapping, uint64_t start, uint64_t end,
                struct page_run **runs);

/*
 * In memory that is registered with a userfaultfd, marks the written pages from `*start` on as
 * unchanged, and adds them to `*runs`. It does a slice at a time, since the process cannot map or
 * unmap meanwhile, and advances `*start`. Fails if any of the range is not registered.
 */
bool pages_protect(int pagemap, uint64_t *start, uint64_t end, struct page_run **runs);
