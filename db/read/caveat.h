/* Something that a trace or an answer lacks. db/describe/notes.c has the sentence for each kind. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A comment says what `amount`, `whole` and `text` hold, where they are used. */
enum caveat_kind {
    /* Of a recording. */
    CAVEAT_CUT_OFF,     /* its duration */
    CAVEAT_LOG_MISSING, /* the same */
    CAVEAT_ENDED_EARLY, /* the same, and why */
    CAVEAT_NO_ALLOCATOR,
    CAVEAT_LOST_EVENTS,   /* how many */
    CAVEAT_SAMPLED,       /* bytes for each sample */
    CAVEAT_FROM_RECORDER, /* the recorder's own sentence */
    CAVEAT_ATTACHED,
    CAVEAT_UNMATCHED_FREES, /* how many */
    CAVEAT_CUT_BY_DEPTH,    /* how many stacks, of how many */
    CAVEAT_CUT_BY_UNWIND,   /* the same */
    CAVEAT_UNNAMED_JIT,     /* how many addresses, and an enum jit_runtime */
    CAVEAT_JVM_FRAME_POINTER,
    CAVEAT_MIN_LIFETIME, /* that lifetime */
    /* Of a filter. */
    CAVEAT_NO_SUCH_FUNCTION,     /* the pattern */
    CAVEAT_NO_OWN_SOURCE,        /* the path */
    CAVEAT_ROWS_LEAVE_OUT_SHORT, /* the least lifetime */
    CAVEAT_ROWS_BEGIN_LATER,     /* when */
    CAVEAT_ENDS_BEFORE_MOMENT,   /* the trace's duration */
    CAVEAT_SEVERAL_PEAKS,        /* how many processes */
    /* Of RSS: the bytes of growth that blocks do not explain, and the PID. */
    CAVEAT_GROWTH_IN_MAPPINGS,
    CAVEAT_GROWTH_IN_FRAGMENTS,
    CAVEAT_GROWTH_UNSEEN,
    /* Of a scan, each with the PID as `whole`. */
    CAVEAT_SCAN_INCOMPLETE, /* how many reasons, and the first */
    CAVEAT_SCAN_UNKNOWN,    /* bytes */
    CAVEAT_SCAN_EARLY,      /* its time */
    CAVEAT_NOT_SCANNED,     /* how many processes; the PID is of the first */
    /* Of a difference. */
    CAVEAT_MATCHED_BY_MODULE,
    CAVEAT_GROWTH_INEXACT,
    CAVEAT_SAME_SCAN,
    /* Of a search for leaks. */
    CAVEAT_LIVE_WITHOUT_ROWS, /* bytes, and the least lifetime */
    CAVEAT_ROWS_LAG,          /* bytes */
    CAVEAT_FEW_SAMPLES,       /* the bytes that are enough */
    CAVEAT_NONE_THAT_OLD,     /* the trace's duration */
    CAVEAT_ENDS_BEFORE_SINCE, /* the same */
    CAVEAT_TOO_SHORT_TO_JUDGE,
    CAVEAT_FILE_TOO_SHORT,      /* the time that it covers */
    CAVEAT_REPLACING,           /* bytes */
    CAVEAT_SUPPRESSED_BY_GUESS, /* bytes */
    /* Of a gate on a folder. */
    CAVEAT_NOT_JUDGED, /* how many processes, and the PID and the name of one */
    /* Of an export. */
    CAVEAT_ONE_PROCESS,    /* its PID and its command */
    CAVEAT_NO_ALLOCATIONS, /* the filter, in words */
};

struct caveat {
    enum caveat_kind kind;
    int64_t amount, whole;
    char *text;         /* owned; may be NULL */
    int64_t process_id; /* 0 if it is about them all */
    bool is_gap;        /* blocks may be missing, so that a gate could pass wrongly */
    bool of_old;        /* in a difference: it is about OLD */
};

/* Adds one to an stb_ds array, as in CAVEAT_ADD(list, CAVEAT_LOST_EVENTS, .amount = 3). */
#define CAVEAT_ADD(caveats, ...) arrput(caveats, ((struct caveat){.kind = __VA_ARGS__}))
