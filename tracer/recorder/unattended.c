#include "tracer/recorder/unattended.h"

#include "common/clock.h"
#include "common/containers.h"
#include "common/units.h"
#include "tracer/recorder/events.h"

#define IDLE_COMMIT_INTERVAL (60 * SECOND)
#define LONGEST_SLEEP (8 * SECOND)
/* A file should end with all of its names, but a huge debug file must not hold the rotation up. */
#define NAMES_PATIENCE (10 * SECOND)
/* Time for threads to send the events that name a stack by a hash from before shedding. */
#define OLD_HASHES_PATIENCE (200 * MILLISECOND)
/* About 16 MiB of rows. Dropping begins at this backlog, and ends at a quarter of it. */
enum { MOST_BACKLOG_ROWS = 1 << 18, MOST_BACKLOG_COMMITS = 2 };

bool unattended_wants_commit(struct unattended *unattended, struct recorder *recorder)
{
    struct writer_backlog backlog;
    writer_get_backlog(recorder->writer, &backlog);
    if (backlog.is_retrying || backlog.commits >= MOST_BACKLOG_COMMITS)
        return false;
    return namer_state(recorder->stacks.namer) != NAMER_IDLE ||
           unattended->last_event_at >= unattended->committed_at ||
           writer_rows_added(recorder->writer) > unattended->rows_added ||
           recorder->ledgers.log.late_frees > 0 ||
           recorder->clock.now < unattended->last_event_at + 2 * recorder->options->min_lifetime ||
           recorder->clock.now >= unattended->committed_at + IDLE_COMMIT_INTERVAL;
}

void unattended_note_commit(struct unattended *unattended, const struct recorder *recorder)
{
    unattended->rows_added = writer_rows_added(recorder->writer);
    unattended->committed_at = recorder->clock.now;
}

static void note_catching_up(const struct unattended *unattended, struct recorder *recorder)
{
    int64_t dropped = recorder->ledgers.dropped - unattended->dropped_before;
    AUTO_FREE char *cost = dropped ? xformat("%s events were dropped, so counts are too low",
                                             units_count(dropped).text)
                                   : xstrdup("its rows waited in memory, and none was dropped");
    recorder_gap(recorder, 0, "the disk was full or too slow for %s, from %s on; %s",
                 units_time(recorder->clock.now - unattended->behind_since).text,
                 units_time(unattended->behind_since).text, cost);
}

void unattended_check_backlog(struct unattended *unattended, struct recorder *recorder)
{
    struct writer_backlog backlog;
    writer_get_backlog(recorder->writer, &backlog);
    struct ledger_shared *ledgers = &recorder->ledgers;
    ledgers->drops = backlog.rows > (ledgers->drops ? MOST_BACKLOG_ROWS / 4 : MOST_BACKLOG_ROWS);
    bool is_behind = ledgers->drops || backlog.is_retrying;
    if (is_behind && !unattended->is_behind) {
        unattended->behind_since = recorder->clock.now;
        unattended->dropped_before = ledgers->dropped;
        if (backlog.is_retrying)
            arrput(recorder->warnings,
                   xformat("%.*s; the recording goes on, and its file will catch up",
                           (int)strcspn(backlog.cause.message, ";"), backlog.cause.message));
    }
    if (!is_behind && unattended->is_behind)
        note_catching_up(unattended, recorder);
    unattended->is_behind = is_behind;
}

int unattended_sleep_ms(struct unattended *unattended, const struct recorder *recorder, int least)
{
    if (recorder->events != unattended->events)
        unattended->last_event_at = recorder->clock.now;
    unattended->events = recorder->events;
    int64_t sleep = (recorder->clock.now - unattended->last_event_at) / 4;
    if (unattended->next_path || unattended->is_behind || sleep < least * MILLISECOND)
        return least;
    return (int)((sleep < LONGEST_SLEEP ? sleep : LONGEST_SLEEP) / MILLISECOND);
}

void unattended_rotate(struct unattended *unattended, const struct recorder *recorder,
                       struct process **processes, const char *path, size_t most_nodes)
{
    if (unattended->next_path)
        return;
    unattended->next_path = xstrdup(path);
    unattended->asked_at = recorder->clock.now;
    unattended->sheds = shedding_is_due(&unattended->shedding, recorder, most_nodes);
    if (unattended->sheds)
        shedding_announce(processes);
}

static bool is_ready_to_rotate(const struct unattended *unattended, const struct recorder *recorder)
{
    int64_t waited = recorder->clock.now - unattended->asked_at;
    return !unattended->is_behind && (!unattended->sheds || waited > OLD_HASHES_PATIENCE) &&
           (namer_state(recorder->stacks.namer) != NAMER_WORKING || waited > NAMES_PATIENCE);
}

/* Every event is in the old file or in the new one, by whether it is before `from_ns`. */
static void begin_rotation(struct unattended *unattended, struct recorder *recorder,
                           struct process **processes)
{
    FOR_EACH (process, processes)
        events_read(*process, UINT64_MAX, true);
    int64_t from_ns = recorder_now(recorder);
    FOR_EACH (process, processes)
        if ((*process)->accounts.time > from_ns)
            from_ns = (*process)->accounts.time;
    FOR_EACH (process, processes) {
        accounts_end_file(&(*process)->accounts, from_ns);
        process_flush(*process);
    }
    block_log_flush(&recorder->ledgers.log);
    recorder_commit(recorder);
    recorder_set_number(recorder, "duration_ns", from_ns);
    struct rotation rotation = {.from_ns = from_ns, .sheds = unattended->sheds};
    if (rotation.sheds)
        rotation.kept_nodes = shedding_choose(&unattended->shedding, recorder, processes);
    writer_rotate(recorder->writer, unattended->next_path, rotation);

    if (rotation.sheds)
        shedding_apply(&unattended->shedding, recorder, processes);
    block_log_forget_calls(&recorder->ledgers.log);
    FOR_EACH (process, processes)
        thread_table_write_all(&(*process)->threads);
    writer_commit(recorder->writer);
}

void unattended_advance(struct unattended *unattended, struct recorder *recorder,
                        struct process **processes, struct session_status *status)
{
    if (!unattended->next_path)
        return;
    if (!unattended->is_rotating) {
        /* A scan names the stacks of blocks that were live as it began. */
        unattended->sheds &= !status->scans_running;
        unattended->is_rotating = processes && is_ready_to_rotate(unattended, recorder);
        if (unattended->is_rotating)
            begin_rotation(unattended, recorder, processes);
        return;
    }
    struct error error;
    enum writer_rotation rotation = writer_last_rotation(recorder->writer, &error);
    if (rotation == WRITER_ROTATING)
        return;
    shedding_settle(&unattended->shedding, recorder, rotation == WRITER_ROTATED);
    if (rotation == WRITER_ROTATED) {
        free(status->path);
        status->path = xstrdup(unattended->next_path);
    } else {
        arrput(recorder->warnings, xformat("%.*s; the present file goes on",
                                           (int)strcspn(error.message, ";"), error.message));
    }
    free(unattended->next_path);
    unattended->next_path = NULL;
    unattended->is_rotating = false;
    status->rotations++;
}

void unattended_finish(struct unattended *unattended, struct recorder *recorder,
                       struct session_status *status)
{
    if (unattended->is_rotating) {
        writer_wait(recorder->writer);
        unattended_advance(unattended, recorder, NULL, status);
    }
    free(unattended->next_path);
    unattended->next_path = NULL;
    if (unattended->is_behind)
        note_catching_up(unattended, recorder);
}
