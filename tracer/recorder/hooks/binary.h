/* An ELF file that a target has mapped, read once however many processes map it. */
#pragma once

#include <stdatomic.h>

#include "symbolizer/cfi.h"
#include "symbolizer/debuginfo.h"
#include "tracer/arch/code.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/options.h"
#include "tracer/recorder/hooks/file_stamp.h"
#include "tracer/recorder/hooks/roots.h"
#include "tracer/recorder/ledger/hash_table.h"

/* For stacks/binary_names.c. */
struct binary_names {
    struct debuginfo *info;
    enum names_origin { NAMES_FROM_FILE, NAMES_FROM_COPY, NAMES_FROM_DEBUG_FILE_ONLY } origin;
    bool problem_told;
};

struct binary {
    struct elf_file *elf;
    struct cfi *cfi;
    struct debuginfo_source source; /* never changes, so any thread may read it */
    uint64_t device, inode;
    struct file_stamp stamp; /* never changes either */
    bool was_unloaded;
    int64_t writable_bytes;
    unsigned holders;
    uint64_t released_at; /* when it last had no holder, counted in `releases` */

    /* Filled in on first use, by whoever needs them. */
    struct entry_points *entry_points;
    void (*free_entry_points)(struct binary *binary);
    struct landing *landing;
    struct interpreter *interpreter; /* NULL if it has none */
    bool interpreter_sought;
    int64_t row;
    bool known_leaks_read;
    enum { NOT_EXAMINED, EXAMINED_NO, EXAMINED_YES } holds_v8;

    /* Shared with the namer's thread. */
    atomic_int unnamed;        /* addresses that it has yet to look up */
    atomic_int unloaded_copy;  /* a descriptor for it to take over, or -1 */
    struct binary_names names; /* it alone touches this */
};

/* Starts zeroed, but for `options`. */
struct binaries {
    const struct trace_options *options;
    struct binary **all;
    struct roots roots;
    uint64_t releases;
    struct hash_table old_rows;
    int64_t without_descriptor; /* how many were read from memory, as descriptors had run out */
};

/*
 * The file behind `mapping`, one of the `maps` of thread `tid`, even if it is deleted or in another
 * namespace. `memory` is its /proc/PID/mem. Returns NULL if that is no ELF file. The result is
 * valid until the next call, and for as long as it is held.
 */
struct binary *binaries_open(struct binaries *binaries, pid_t tid, int memory,
                             const struct mapping *maps, const struct mapping *mapping);
void binary_hold(struct binary *binary);
void binary_release(struct binaries *binaries, struct binary *binary);

/* Frees those that nothing has held of late, once their addresses have been named. */
void binaries_trim(struct binaries *binaries);
void binaries_destroy(struct binaries *binaries);

/*
 * Call it while the process that has unloaded `binary` still waits, since next it may overwrite the
 * file. If the namer has yet to read the file, it is given a copy.
 */
void binary_unloaded(struct binary *binary);

const char *binary_name(const struct binary *binary);

const Elf64_Phdr *binary_segments(const struct binary *binary, size_t *count);

/*
 * The executable segment that has this address, some of these, or this part of the file; or NULL.
 */
const Elf64_Phdr *binary_code_at(const struct binary *binary, uint64_t address);
const Elf64_Phdr *binary_code_near(const struct binary *binary, uint64_t address, uint64_t size);
const Elf64_Phdr *binary_code_in(const struct binary *binary, uint64_t offset, uint64_t size);

/* The code at `address` and up to `reach` bytes on each side. The caller frees its bytes. */
struct code_span binary_read_code(const struct binary *binary, uint64_t address, uint64_t reach);
