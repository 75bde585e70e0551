/* Where one process has its code. */
#pragma once

#include "tracer/recorder/hooks/binary.h"
#include "tracer/recorder/hooks/link_map.h"

/* An executable segment of a binary, as mapped. */
struct module {
    struct binary *binary;
    uint64_t start, end;
    uint64_t bias; /* what to add to the file's addresses */
    bool planned;  /* its hooks have been asked for */
};

/* The arrays are stb_ds arrays. */
struct modules {
    struct binaries *binaries;
    pid_t pid;
    int memory;
    struct mapping *maps;
    struct module *loaded;   /* in the order of their addresses */
    struct module *unloaded; /* those that were planned, until the next plan takes them */
    struct link_map_reader link_map;
    /* If set, told of each range of addresses that has come to mean other code. */
    void (*on_change)(void *context, uint64_t start, uint64_t end);
    void *context;
};

/* Reads the maps again. Changes nothing if the process is gone. */
void modules_scan(struct modules *modules);

/* As modules_scan, while a thread is at the loader's hook. It reads only what may have changed. */
void modules_follow_loader(struct modules *modules);

/* Valid until the next scan; or NULL. */
const struct module *modules_find(const struct modules *modules, uint64_t address);

/* The size of all their writable data. */
int64_t modules_static_bytes(const struct modules *modules);

void modules_forget_unloaded(struct modules *modules);
void modules_destroy(struct modules *modules);
