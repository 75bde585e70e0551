/* What a recording of `watch` does to go on for days: it rotates, and it outlasts a bad disk. */
#pragma once

#include "tracer/recorder/shedding.h"
#include "tracer/recorder/status.h"

/* Starts zeroed. Times are the recorder's. */
struct unattended {
    char *next_path;  /* of the rotation that has been asked for; or NULL */
    bool is_rotating; /* the writer has it */
    int64_t asked_at;
    bool sheds; /* that rotation lets go of stacks */
    struct shedding shedding;
    bool is_behind;
    int64_t behind_since, dropped_before;
    int64_t events, last_event_at;    /* to tell that the target is idle */
    int64_t rows_added, committed_at; /* as of the last commit */
};

/* Whether a commit that is due by the clock has anything to say, and a writer that can take it. */
bool unattended_wants_commit(struct unattended *unattended, struct recorder *recorder);
void unattended_note_commit(struct unattended *unattended, const struct recorder *recorder);

/* Drops new blocks while the writer is far behind, and tells the user and the trace. */
void unattended_check_backlog(struct unattended *unattended, struct recorder *recorder);

/* How many milliseconds the recorder may sleep: the longer the target has been idle, the more. */
int unattended_sleep_ms(struct unattended *unattended, const struct recorder *recorder, int least);

/* As session_rotate. It does nothing if a new file is on its way. */
void unattended_rotate(struct unattended *unattended, const struct recorder *recorder,
                       struct process **processes, const char *path, size_t most_nodes);

/* Takes a rotation further. When it is done, the status has the new path. */
void unattended_advance(struct unattended *unattended, struct recorder *recorder,
                        struct process **processes, struct session_status *status);

/* As the recording ends, settles a rotation that has begun, and notes a backlog that remains. */
void unattended_finish(struct unattended *unattended, struct recorder *recorder,
                       struct session_status *status);
