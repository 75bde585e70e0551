#include "db/describe/notes.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/units.h"
#include "db/analysis/gaps.h"
#include "db/read/jit_gaps.h"

static const char *const jit_remedies[] = {
    [JIT_RUNTIME_OTHER] = "Names come from /tmp/perf-PID.map, if the runtime can write one; "
                          "'alloctrace symbolize --perf-map' adds them later",
    [JIT_RUNTIME_JVM] = "Run 'jcmd PID Compiler.perfmap' and then 'alloctrace symbolize --perf-map "
                        "/tmp/perf-PID.map', or start java with -XX:+UnlockDiagnosticVMOptions "
                        "-XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer",
    [JIT_RUNTIME_NODE] = "Start node with --perf-basic-prof --interpreted-frames-native-stack",
    [JIT_RUNTIME_PYTHON] = "Python names them in /tmp/perf-PID.map under -X perf; 'alloctrace "
                           "symbolize --perf-map' adds them later",
};

static char *unexplained(const struct caveat *caveat, const char *cause)
{
    return xformat("RSS of process %" PRId64
                   " grew by %s more than the recorded blocks explain. %s",
                   caveat->whole, units_size(caveat->amount).text, cause);
}

char *notes_sentence(const struct caveat *caveat)
{
    struct units_text time = units_time(caveat->amount), size = units_size(caveat->amount);
    struct units_text count = units_count(caveat->amount), all = units_count(caveat->whole);
    switch (caveat->kind) {
    case CAVEAT_CUT_OFF:
        return xformat("The recording was cut off after %s: its last second or so is missing.",
                       time.text);
    case CAVEAT_LOG_MISSING:
        return xformat(
            "The recording was cut off after %s or more, and its -wal file is not beside it. If "
            "the trace was copied without that file, all that came later is missing: copy both.",
            time.text);
    case CAVEAT_ENDED_EARLY:
        return xformat("The recording ended early, after %s (%s): what came later is missing.",
                       time.text, caveat->text);
    case CAVEAT_NO_ALLOCATOR:
        return xstrdup("No allocator was hooked, so no block could be seen; name one with --hook.");
    case CAVEAT_LOST_EVENTS:
        return xformat("Lost events: %s. Counts are too low, and freed blocks may show as live.",
                       count.text);
    case CAVEAT_SAMPLED:
        return xformat("Sampled, one block in %s: figures marked ~ are estimates.", size.text);
    case CAVEAT_FROM_RECORDER:
        break;
    case CAVEAT_ATTACHED:
        return xstrdup(
            "Attached to a running process: blocks from before the attach are not seen.");
    case CAVEAT_UNMATCHED_FREES:
        return xformat("Unmatched frees, of blocks whose allocation was not seen: %s.", count.text);
    case CAVEAT_CUT_BY_DEPTH:
        return xformat("Stacks cut at the depth limit: %s of %s; record with a larger --depth.",
                       count.text, all.text);
    case CAVEAT_CUT_BY_UNWIND:
        return xformat(
            "Stacks cut where they could not be unwound further, or only by a guess: %s of %s.",
            count.text, all.text);
    case CAVEAT_UNNAMED_JIT:
        return xformat("Addresses in generated code that have no name: %s. %s.", count.text,
                       jit_remedies[caveat->whole]);
    case CAVEAT_JVM_FRAME_POINTER:
        return xstrdup("Stacks through Java code may lack callers; start java with "
                       "-XX:+PreserveFramePointer.");
    case CAVEAT_MIN_LIFETIME:
        return xformat("Blocks that lived under %s count in sites and totals, but have no rows.",
                       time.text);
    case CAVEAT_NO_SUCH_FUNCTION:
        return xformat("No function in the trace matches '%s'.", caveat->text);
    case CAVEAT_NO_OWN_SOURCE:
        return xformat("No frame has its source under '%s' (--own); 'SELECT DISTINCT file FROM "
                       "frames' lists the paths.",
                       caveat->text);
    case CAVEAT_ROWS_LEAVE_OUT_SHORT:
        return xformat("These figures come from block rows, so they leave out every block that "
                       "lived under %s (--min-lifetime).",
                       time.text);
    case CAVEAT_ROWS_BEGIN_LATER:
        return xformat(
            "These figures leave out the blocks that were freed before this file begins, at %s.",
            time.text);
    case CAVEAT_ENDS_BEFORE_MOMENT:
        return xformat("The trace ends at %s, before the moment asked for.", time.text);
    case CAVEAT_SEVERAL_PEAKS:
        return xformat("Peak adds up the peaks of %s processes, each at its own moment.",
                       count.text);
    case CAVEAT_GROWTH_IN_MAPPINGS:
        return unexplained(
            caveat,
            "It is probably in mappings, as of an allocator that is not hooked or a runtime's own "
            "heap: --kind mmap shows who made them, and --hook records an allocator.");
    case CAVEAT_GROWTH_IN_FRAGMENTS:
        return unexplained(caveat, "The allocator may be keeping freed memory, or another is not "
                                   "hooked (see --hook); 'alloctrace scan' shows where RSS is.");
    case CAVEAT_GROWTH_UNSEEN:
        return unexplained(caveat,
                           "An allocator that is not hooked (see --hook) may be filling memory "
                           "that was mapped earlier; 'alloctrace scan' shows where RSS is.");
    case CAVEAT_SCAN_INCOMPLETE:
        return xformat("The scan of process %" PRId64 " is not complete: %s.%s", caveat->whole,
                       caveat->text,
                       caveat->amount > 1 ? " The table scan_doubts has more reasons." : "");
    case CAVEAT_SCAN_UNKNOWN:
        return xformat("%s of the heap of process %" PRId64
                       " is unknown: its blocks are not counted, and it is taken as a root.",
                       size.text, caveat->whole);
    case CAVEAT_SCAN_EARLY:
        return xformat("Process %" PRId64
                       " was last scanned at %s, and went on: what came later is missing.",
                       caveat->whole, time.text);
    case CAVEAT_NOT_SCANNED:
        return xformat("Processes that have no scan, and are left out: %s, such as %" PRId64 ".",
                       count.text, caveat->whole);
    case CAVEAT_MATCHED_BY_MODULE:
        return xstrdup("Frames with no name, in code that differs between the traces, are matched "
                       "by their module alone.");
    case CAVEAT_SAME_SCAN:
        return xstrdup("Both sides are the same scan; 'SELECT * FROM scans' lists their times.");
    case CAVEAT_GROWTH_INEXACT:
        return xstrdup("Growth in bytes and count is inexact, since short-lived blocks have no "
                       "rows (--min-lifetime).");
    case CAVEAT_LIVE_WITHOUT_ROWS:
        return xformat("Left out, for lack of block rows: %s of live memory%s.", size.text,
                       caveat->whole ? ", younger than --min-lifetime" : "");
    case CAVEAT_ROWS_LAG:
        return xformat("Listed though freed, since their rows lag behind: %s.", size.text);
    case CAVEAT_FEW_SAMPLES:
        return xformat("A site under %s has too few samples for its verdict to mean much.",
                       size.text);
    case CAVEAT_NONE_THAT_OLD:
        return xformat("No block can be that old: the trace lasts %s.", time.text);
    case CAVEAT_ENDS_BEFORE_SINCE:
        return xformat("The trace ends at %s, before --since.", time.text);
    case CAVEAT_TOO_SHORT_TO_JUDGE:
        return xstrdup("In a trace of under a second, verdicts mean little.");
    case CAVEAT_FILE_TOO_SHORT:
        return xformat("This file has the frees of only the last %s, too few for some verdicts; "
                       "the file before it may have enough.",
                       time.text);
    case CAVEAT_REPLACING:
        return xformat(
            "%s of this seems only to replace blocks from before the attach, as in a full cache.",
            size.text);
    case CAVEAT_SUPPRESSED_BY_GUESS:
        return xformat("%s is suppressed only by an inferred stack, and may come from elsewhere; "
                       "an exact recording of a launch has the true stacks.",
                       size.text);
    case CAVEAT_NOT_JUDGED:
        return xformat("Processes in the folder that are not judged: %s, such as %s (pid %" PRId64
                       "); judge each with --process PID.",
                       count.text, caveat->text, caveat->whole);
    case CAVEAT_ONE_PROCESS:
        return xformat("This format holds one process: %" PRId64
                       " (%.60s), which has the highest peak. --process picks another.",
                       caveat->amount, caveat->text);
    case CAVEAT_NO_ALLOCATIONS:
        return xformat("No allocations (%s).", caveat->text);
    }
    return xstrdup(caveat->text);
}

static bool is_said(char **notes, const char *sentence)
{
    FOR_EACH (note, notes)
        if (strcmp(*note, sentence) == 0)
            return true;
    return false;
}

/* What holds for both sides of a difference is said once. */
static void add_sentences(char ***notes, const struct caveat *caveats)
{
    FOR_EACH (caveat, caveats) {
        AUTO_FREE char *sentence = notes_sentence(caveat);
        if (!caveat->of_old || !is_said(*notes, sentence))
            arrput(*notes, xformat("%s%s", caveat->of_old ? "In OLD: " : "", sentence));
    }
}

void notes_add(const struct profile *profile, char ***notes)
{
    add_sentences(notes, profile->summary->caveats);
    add_sentences(notes, profile->caveats);
}

char **notes_of(const struct profile *profile)
{
    char **notes = NULL;
    notes_add(profile, &notes);
    return notes;
}

char **notes_of_gaps(const struct profile *profile, int64_t room)
{
    struct caveat *gaps = gaps_find(profile, room);
    char **notes = NULL;
    add_sentences(&notes, gaps);
    arrfree(gaps);
    return notes;
}
