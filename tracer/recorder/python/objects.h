/* Reads Python objects from a process. Any address may be given, and any bytes may be there. */
#pragma once

#include "tracer/recorder/python/versions.h"

struct object_reader {
    int memory; /* the process's /proc/PID/mem */
    const struct object_offsets *offsets;
};

/* 0 if it cannot be read. */
uint64_t object_word(const struct object_reader *reader, uint64_t address);

/* A str as UTF-8, cut if it is very long, for the caller to free; or NULL. */
char *object_string(const struct object_reader *reader, uint64_t address);

/* The contents of a bytes object, for the caller to free; or NULL. */
uint8_t *object_bytes(const struct object_reader *reader, uint64_t address, size_t *size);
