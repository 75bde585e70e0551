#include "tracer/recorder/stacks/namer.h"

#include <pthread.h>

#include "common/clock.h"
#include "common/containers.h"
#include "db/schema.h"
#include "tracer/recorder/stacks/binary_names.h"
#include "tracer/recorder/stacks/jit_names.h"

struct question {
    uint32_t location; /* 0 to end `jit` */
    uint64_t address;
    struct binary *binary;
    struct jit_code *jit;
};

struct answer {
    uint32_t location, level;
    char *function, *file;
    int line;
    bool inlined;
};

struct jit_code {
    struct jit_names *names;
    struct question *unnamed; /* an stb_ds array */
    size_t tried;             /* how many of those the map as it now is has been asked for */
    bool is_watched;
    int64_t compared_in; /* the second in which its names were last compared with the map */
    uint64_t *replaced;  /* an stb_ds array of return addresses, under the namer's lock */
};

struct namer {
    struct writer *writer;
    struct {
        char *key;
        int64_t value;
    } * names;
    pthread_t thread;
    bool threaded;
    struct jit_code **watched; /* those that have been asked about; the thread's own stb_ds array */

    pthread_mutex_t lock; /* of all below */
    pthread_cond_t asked;
    struct question *questions;
    struct answer *answers;
    char **notes;
    bool is_resting, is_answering, finishing;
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

/* Takes over `note`, which may be NULL. */
static void give_note(struct namer *namer, char *note)
{
    if (!note)
        return;
    pthread_mutex_lock(&namer->lock);
    arrput(namer->notes, note);
    pthread_mutex_unlock(&namer->lock);
}

static void answer_from_binary(struct namer *namer, const struct question *question)
{
    const struct source_frame *frames;
    size_t count = binary_names_lookup(question->binary, question->address - 1, &frames);
    give(namer, question->location, frames, count);
    give_note(namer, binary_names_finish_lookup(question->binary));
}

static void answer_from_perf_map(struct namer *namer, struct jit_code *jit)
{
    size_t kept = jit_names_refresh(jit->names) ? 0 : jit->tried;
    for (size_t i = kept; i < arrlenu(jit->unnamed); i++) {
        const struct question *question = &jit->unnamed[i];
        struct source_frame frame = {.function =
                                         jit_names_lookup(jit->names, question->address - 1)};
        if (frame.function)
            give(namer, question->location, &frame, 1);
        else
            jit->unnamed[kept++] = *question;
    }
    arrsetlen(jit->unnamed, kept);
    jit->tried = kept;
}

static void find_replaced(struct namer *namer, struct jit_code *jit)
{
    uint64_t *addresses = jit_names_take_replaced(jit->names);
    pthread_mutex_lock(&namer->lock);
    FOR_EACH (address, addresses)
        arrput(jit->replaced, *address + 1);
    pthread_mutex_unlock(&namer->lock);
    arrfree(addresses);
}

/*
 * Finding what was replaced reads a line of the map for each address, so it is done once a second.
 */
static void read_perf_maps(struct namer *namer)
{
    int64_t second = clock_now() / SECOND;
    FOR_EACH (each, namer->watched) {
        struct jit_code *jit = *each;
        bool is_due = jit->compared_in != second;
        jit->compared_in = second;
        if (is_due || arrlen(jit->unnamed))
            answer_from_perf_map(namer, jit);
        if (is_due)
            find_replaced(namer, jit);
    }
}

static void end_jit(struct namer *namer, struct jit_code *jit)
{
    answer_from_perf_map(namer, jit);
    if (arrlen(jit->unnamed))
        give_note(namer, jit_names_problem(jit->names));
    give_note(namer, jit_names_doubt(jit->names));
    for (size_t i = arrlenu(namer->watched); i-- > 0;)
        if (namer->watched[i] == jit)
            arrdelswap(namer->watched, i);
    arrfree(jit->replaced);
    jit_names_free(jit->names);
    arrfree(jit->unnamed);
    free(jit);
}

/* JIT code goes first, since its addresses are reused, and DWARF can take seconds. */
static void answer_batch(struct namer *namer, const struct question *questions)
{
    FOR_EACH (question, questions) {
        if (!question->jit || !question->location)
            continue;
        if (!question->jit->is_watched)
            arrput(namer->watched, question->jit);
        question->jit->is_watched = true;
        arrput(question->jit->unnamed, *question);
    }
    read_perf_maps(namer);
    FOR_EACH (question, questions) {
        if (!question->jit)
            answer_from_binary(namer, question);
        else if (!question->location)
            end_jit(namer, question->jit);
    }
}

/* Called with the lock held. While perf maps are watched, it returns once a second. */
static void wait_for_questions(struct namer *namer)
{
    struct timespec soon = {.tv_sec = clock_now() / SECOND + 1};
    int result = 0;
    while (!namer->questions && !namer->finishing && result == 0)
        result = arrlen(namer->watched)
                     ? pthread_cond_clockwait(&namer->asked, &namer->lock, CLOCK_MONOTONIC, &soon)
                     : pthread_cond_wait(&namer->asked, &namer->lock);
}

/*
 * Called with the lock held. To wake us for each question would slow the recorder, while a thread
 * of the target waits for it, so after each round the next questions are left to gather.
 */
static void rest(struct namer *namer)
{
    struct timespec until = clock_span(clock_now() + 10 * MILLISECOND);
    namer->is_resting = true;
    if (!namer->finishing)
        pthread_cond_clockwait(&namer->asked, &namer->lock, CLOCK_MONOTONIC, &until);
    namer->is_resting = false;
}

static void *answer_all(void *argument)
{
    struct namer *namer = argument;
    for (bool finished = false; !finished;) {
        pthread_mutex_lock(&namer->lock);
        namer->is_answering = false;
        rest(namer);
        wait_for_questions(namer);
        namer->is_answering = true;
        struct question *questions = namer->questions;
        namer->questions = NULL;
        finished = namer->finishing;
        pthread_mutex_unlock(&namer->lock);
        answer_batch(namer, questions);
        arrfree(questions);
    }
    return NULL;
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
    if (!namer->is_resting)
        pthread_cond_signal(&namer->asked);
    pthread_mutex_unlock(&namer->lock);
}

void namer_ask(struct namer *namer, uint32_t location, struct binary *binary, uint64_t offset)
{
    binary->unnamed++;
    ask(namer, (struct question){location, offset, binary, NULL});
}

void namer_tell(struct namer *namer, uint32_t location, const struct source_frame *frame)
{
    give(namer, location, frame, 1);
}

struct jit_code *namer_begin_jit(pid_t pid)
{
    struct jit_code *jit = xcalloc(1, sizeof *jit);
    jit->names = jit_names_new(pid);
    return jit;
}

void namer_ask_jit(struct namer *namer, uint32_t location, struct jit_code *jit, uint64_t address)
{
    ask(namer, (struct question){location, address, NULL, jit});
}

uint64_t *namer_take_replaced(struct namer *namer, struct jit_code *jit)
{
    pthread_mutex_lock(&namer->lock);
    uint64_t *replaced = jit->replaced;
    jit->replaced = NULL;
    pthread_mutex_unlock(&namer->lock);
    return replaced;
}

void namer_end_jit(struct namer *namer, struct jit_code *jit)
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

char **namer_collect(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    struct answer *answers = namer->answers;
    char **notes = namer->notes;
    namer->answers = NULL;
    namer->notes = NULL;
    pthread_mutex_unlock(&namer->lock);
    FOR_EACH (frame, answers) {
        int64_t function = name_id(namer, frame->function), file = name_id(namer, frame->file);
        WRITER_PUT(namer->writer, frame_row, .location_id = frame->location, .level = frame->level,
                   .function_id = function, .file_id = file, .line = frame->line,
                   .inlined = frame->inlined);
    }
    arrfree(answers);
    return notes;
}

enum namer_state namer_state(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    enum namer_state state = namer->questions || namer->is_answering ? NAMER_WORKING
                             : namer->answers || namer->notes        ? NAMER_HAS_ANSWERS
                                                                     : NAMER_IDLE;
    pthread_mutex_unlock(&namer->lock);
    return state;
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
}

void namer_free(struct namer *namer)
{
    arrfree(namer->watched);
    shfree(namer->names);
    free(namer);
}
