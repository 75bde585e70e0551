/* An ELF file that a target has mapped, read once however many processes map it. */
#pragma once

#include "symbolizer/cfi.h"
#include "symbolizer/debuginfo.h"
#include "tracer/arch/code.h"
#include "tracer/linux/proc.h"
#include "tracer/protocol/options.h"

struct binary {
    struct elf_file *elf;
    struct cfi *cfi;
    struct debuginfo_source source; /* never changes, so any thread may read it */
    uint64_t device, inode;
    struct timespec modified;

    /* Filled in on first use, by whoever needs them. */
    struct entry_points *entry_points;
    struct landing *landing;
    int64_t row;
    struct debuginfo *names; /* the namer's thread alone touches this */
};

/* Starts zeroed, but for `options`. */
struct binaries {
    const struct trace_options *options;
    struct binary **all;
};

/*
 * The file behind `mapping`, one of the `maps` of thread `tid`, even if it is deleted or in another
 * namespace. `memory` is its /proc/PID/mem. Returns NULL if that is no ELF file.
 */
struct binary *binaries_open(struct binaries *binaries, pid_t tid, int memory,
                             const struct mapping *maps, const struct mapping *mapping);
void binaries_destroy(struct binaries *binaries);

const char *binary_name(const struct binary *binary);

/* The executable segment that holds this address, or this part of the file; or NULL. */
const Elf64_Phdr *binary_code_at(const struct binary *binary, uint64_t address);
const Elf64_Phdr *binary_code_in(const struct binary *binary, uint64_t offset, uint64_t size);

/* The code at `address` and up to `reach` bytes on each side. The caller frees its bytes. */
struct code_span binary_read_code(const struct binary *binary, uint64_t address, uint64_t reach);
