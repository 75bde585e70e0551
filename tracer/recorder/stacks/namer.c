#include "tracer/recorder/stacks/namer.h"

#include <fcntl.h>
#include <pthread.h>

#include "common/containers.h"
#include "db/schema.h"
#include "symbolizer/perf_map.h"
#include "symbolizer/target_file.h"

struct question {
    uint32_t location; /* 0 to end `jit` */
    uint64_t address;
    struct binary *binary;
    struct jit_names *jit;
};

struct answer {
    uint32_t location, level;
    char *function, *file;
    int line;
    bool inlined;
};

struct jit_names {
    int root, fd;
    pid_t inner_pid;
    struct perf_map *map;
    struct question *unnamed;
};

struct namer {
    struct writer *writer;
    struct {
        char *key;
        int64_t value;
    } * names;
    pthread_t thread;
    bool threaded;

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t asked;
    struct question *questions;
    struct answer *answers;
    bool finishing;
};

static void give(struct namer *namer, uint32_t location, const struct source_frame *frames,
                 size_t count)
{
    pthread_mutex_lock(&namer->lock);
    for (uint32_t i = 0; i < count && i < SCHEMA_MAX_LEVELS; i++)
        arrput(
            namer->answers,
            ((struct answer){location, i, frames[i].function ? xstrdup(frames[i].function) : NULL,
                             frames[i].file ? xstrdup(frames[i].file) : NULL, frames[i].line,
                             frames[i].inlined}));
    pthread_mutex_unlock(&namer->lock);
}

static void read_perf_map(struct jit_names *jit)
{
    if (jit->fd < 0 && jit->root >= 0) {
        AUTO_FREE char *path = xformat("/tmp/perf-%d.map", jit->inner_pid);
        jit->fd = target_file_open(jit->root, path);
    }
    if (jit->fd >= 0)
        perf_map_update(jit->map, jit->fd);
}

static bool answer_from_perf_map(struct namer *namer, const struct question *question)
{
    struct source_frame frame = {.function =
                                     perf_map_lookup(question->jit->map, question->address - 1)};
    if (frame.function)
        give(namer, question->location, &frame, 1);
    return frame.function;
}

static void answer(struct namer *namer, const struct question *question)
{
    struct jit_names *jit = question->jit;
    if (!jit) {
        struct binary *binary = question->binary;
        if (!binary->names)
            binary->names = debuginfo_new(&binary->source);
        const struct source_frame *frames;
        size_t count = debuginfo_lookup(binary->names, question->address - 1, &frames);
        give(namer, question->location, frames, count);
        return;
    }
    read_perf_map(jit);
    if (question->location) {
        if (!answer_from_perf_map(namer, question))
            arrput(jit->unnamed, *question);
        return;
    }
    FOR_EACH (again, jit->unnamed)
        answer_from_perf_map(namer, again);
    arrfree(jit->unnamed);
    perf_map_free(jit->map);
    memory_close_at(&jit->fd);
    memory_close_at(&jit->root);
    free(jit);
}

static void *answer_all(void *argument)
{
    struct namer *namer = argument;
    for (;;) {
        pthread_mutex_lock(&namer->lock);
        while (!namer->questions && !namer->finishing)
            pthread_cond_wait(&namer->asked, &namer->lock);
        struct question *questions = namer->questions;
        namer->questions = NULL;
        pthread_mutex_unlock(&namer->lock);
        if (!questions)
            return NULL;
        FOR_EACH (question, questions)
            answer(namer, question);
        arrfree(questions);
    }
}

struct namer *namer_new(struct writer *writer)
{
    struct namer *namer = xcalloc(1, sizeof *namer);
    namer->writer = writer;
    sh_new_arena(namer->names);
    pthread_mutex_init(&namer->lock, NULL);
    pthread_cond_init(&namer->asked, NULL);
    namer->threaded = pthread_create(&namer->thread, NULL, answer_all, namer) == 0;
    return namer;
}

static void ask(struct namer *namer, struct question question)
{
    pthread_mutex_lock(&namer->lock);
    arrput(namer->questions, question);
    pthread_cond_signal(&namer->asked);
    pthread_mutex_unlock(&namer->lock);
}

void namer_ask(struct namer *namer, uint32_t location, struct binary *binary, uint64_t offset)
{
    ask(namer, (struct question){location, offset, binary, NULL});
}

struct jit_names *namer_begin_jit(pid_t pid)
{
    struct proc_status status = {.inner_tgid = pid};
    pid_t tid = proc_live_thread(pid);
    proc_status(tid, &status);
    struct jit_names *jit = xcalloc(1, sizeof *jit);
    *jit = (struct jit_names){.root = proc_open(tid, "root", O_PATH | O_DIRECTORY),
                              .fd = -1,
                              .inner_pid = status.inner_tgid ? status.inner_tgid : pid,
                              .map = perf_map_new()};
    return jit;
}

void namer_ask_jit(struct namer *namer, uint32_t location, struct jit_names *jit, uint64_t address)
{
    ask(namer, (struct question){location, address, NULL, jit});
}

void namer_end_jit(struct namer *namer, struct jit_names *jit)
{
    ask(namer, (struct question){.jit = jit});
}

/* Takes over `text`. Returns 0 for NULL. */
static int64_t name_id(struct namer *namer, char *text)
{
    if (!text)
        return 0;
    int64_t id = shget(namer->names, text);
    if (!id) {
        id = shlen(namer->names) + 1;
        shput(namer->names, text, id);
        WRITER_PUT(namer->writer, name_row, .id = id, .text = text);
    }
    free(text);
    return id;
}

void namer_collect(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    struct answer *answers = namer->answers;
    namer->answers = NULL;
    pthread_mutex_unlock(&namer->lock);
    FOR_EACH (frame, answers) {
        int64_t function = name_id(namer, frame->function), file = name_id(namer, frame->file);
        WRITER_PUT(namer->writer, frame_row, .location_id = frame->location, .level = frame->level,
                   .function_id = function, .file_id = file, .line = frame->line,
                   .inlined = frame->inlined);
    }
    arrfree(answers);
}

void namer_finish(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    namer->finishing = true;
    pthread_cond_signal(&namer->asked);
    pthread_mutex_unlock(&namer->lock);
    if (namer->threaded)
        pthread_join(namer->thread, NULL);
    else
        answer_all(namer);
    namer_collect(namer);
    shfree(namer->names);
    free(namer);
}
