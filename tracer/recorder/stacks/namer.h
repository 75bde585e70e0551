/* Gives locations their frames, on a thread of its own, so that no target waits for DWARF. */
#pragma once

#include "db/write/writer.h"
#include "tracer/recorder/hooks/binary.h"

struct namer *namer_new(struct writer *writer);

/* Names all that is left. Only namer_collect and namer_free may follow. */
void namer_finish(struct namer *namer);
void namer_free(struct namer *namer);

/* `binary` must outlive the namer. `offset` is that of a return address. */
void namer_ask(struct namer *namer, uint32_t location, struct binary *binary, uint64_t offset);

/* For a location whose one frame is known already. The frame is copied. */
void namer_tell(struct namer *namer, uint32_t location, const struct source_frame *frame);

/* The JIT code of one process. An address with no name is tried again when its perf map changes. */
struct jit_code *namer_begin_jit(pid_t pid);
void namer_ask_jit(struct namer *namer, uint32_t location, struct jit_code *jit, uint64_t address);

/* The addresses that the map has since given to other code, as an stb_ds array for the caller. */
uint64_t *namer_take_replaced(struct namer *namer, struct jit_code *jit);

/* Tries the unnamed addresses once more, since some runtimes write the map as they exit. */
void namer_end_jit(struct namer *namer, struct jit_code *jit);

/* Hands the names found so far to the writer. Returns notes on what is missing, for lines_free. */
char **namer_collect(struct namer *namer);

enum namer_state { NAMER_WORKING, NAMER_HAS_ANSWERS, NAMER_IDLE };
enum namer_state namer_state(struct namer *namer);
