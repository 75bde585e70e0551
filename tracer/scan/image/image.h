/*
 * A process's memory and registers at one moment, as taken from a live process or read from a core
 * file. The analysis sees nothing else of the target, and trusts none of these bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

enum { IMAGE_PAGE = 4096 };

/*
 * Every mapping of the process is listed. These need `bytes`: the private writable ones, the
 * private read-only ones with pages of their own (relocated data), and, as far as there is room,
 * the shared writable ones, which may hold the only pointer to a block.
 *
 * The bitmaps have a bit for each page (see image_bit), and come from image_new_bitmap.
 */
struct image_mapping {
    uint64_t start, end; /* multiples of IMAGE_PAGE */
    uint64_t offset;     /* in its file */
    bool readable, writable, executable, shared;
    bool permissions_guessed; /* gcore does not say them for a mapping that it leaves out */
    bool ours;  /* alloctrace's ring, probe or stubs: never a root, and counted apart */
    bool lost;  /* its contents were needed and could not be had, so nothing is called lost */
    char *path; /* from malloc; as in /proc/PID/maps: "" if anonymous, "[heap]", "/lib/..." */

    /* NULL, or end - start bytes, aligned to 8. A page that is not in `copied` reads as zeros. */
    const uint8_t *bytes;
    uint64_t *copied;   /* the pages that `bytes` has; NULL means all of them */
    uint64_t *resident; /* the pages that count in RSS; NULL means none */
};

struct image_thread {
    pid_t tid;
    char name[16];
    struct user_regs_struct registers; /* the program's own, not those of a remote call */
    /* From malloc, or NULL: NT_X86_XSTATE or NT_PRFPREG, which is only searched for pointers. */
    uint8_t *vector_state;
    size_t vector_state_size;
};

struct image {
    pid_t pid;
    struct image_mapping *mappings; /* an stb_ds array, in address order and without overlap */
    struct image_thread *threads;   /* an stb_ds array, the main thread first */
    bool residency_guessed;         /* a core does not say which pages were resident */

    /* Opens the file of a mapping for reading, or returns -1. The caller closes it. May be NULL. */
    int (*open_file)(const struct image *image, const struct image_mapping *mapping);
    /* Releases `source` and each mapping's `bytes`. May be NULL. */
    void (*release)(struct image *image);
    void *source;
};

/* Calls `release`, frees everything else that the image points to, and clears it. */
void image_destroy(struct image *image);

/* A bitmap for the pages of `mapping`, all clear. */
uint64_t *image_new_bitmap(const struct image_mapping *mapping);

static inline bool image_bit(const uint64_t *bitmap, uint64_t page)
{
    return bitmap[page / 64] >> (page % 64) & 1;
}

static inline void image_set_bit(uint64_t *bitmap, uint64_t page)
{
    bitmap[page / 64] |= (uint64_t)1 << (page % 64);
}

/* The mapping that holds `address`, or NULL. */
const struct image_mapping *image_find(const struct image *image, uint64_t address);

/* The first mapping that ends above `address`, or NULL. */
const struct image_mapping *image_find_from(const struct image *image, uint64_t address);

/* Whether a file is behind the mapping. */
bool image_is_file(const struct image_mapping *mapping);

/*
 * The first page at or above `address` that `mapping` has bytes for, or the mapping's end. Loops
 * use it to pass over gigabytes that were never touched.
 */
uint64_t image_next_copied(const struct image_mapping *mapping, uint64_t address);

/* Whole words that the image has copied, and that follow each other. */
struct image_span {
    uint64_t start, end;
    const uint64_t *words;
};

/* Finds the next span from `span->end` up to `limit`. Begin with `{.end = start}`. */
bool image_next_span(const struct image *image, uint64_t limit, struct image_span *span);

/* Whether the whole range is mapped, by one mapping or several. */
bool image_covers(const struct image *image, uint64_t address, uint64_t size);

/* The image's own copy of a range that lies in one mapping with `bytes`; or NULL. */
const void *image_at(const struct image *image, uint64_t address, uint64_t size);

/* The word at `address`, or 0 if it is not aligned or the image has no bytes there. */
uint64_t image_word(const struct image *image, uint64_t address);

/* Copies any mapped range. Pages of a file that were not copied are read from the file, slowly. */
bool image_read(const struct image *image, uint64_t address, void *bytes, size_t size);
