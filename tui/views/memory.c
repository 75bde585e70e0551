/* Where the resident memory of each scanned process is, and what its allocators keep. */
#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/scan_screen.h"
#include "db/describe/scan_words.h"
#include "tui/views/scanned.h"

enum { ROW_INDENT = 18 };

static void add_allocators(struct entries *entries, const struct scan_result *result, int width)
{
    FOR_EACH (allocator, result->allocators) {
        struct scan_amount in_use = {allocator->count, allocator->bytes};
        struct scan_amount cached = {allocator->cached_count, allocator->cached_bytes};
        AUTO_FREE char *line =
            xformat("%s has %s in use", allocator->name, scan_words_amount(in_use).text);
        if (cached.count)
            lines_extend(&line, ", and %s in its caches", scan_words_amount(cached).text);
        entries_add_wrapped(entries, STYLE_PLAIN, line, width, 2);
    }
}

static void list(struct browser *browser, void *state)
{
    struct entries *entries = state;
    entries->pager.has_cursor = entries->pager.has_heading = false;
    FOR_EACH (scan, entries->profile->scans) {
        char **lines = NULL;
        scan_screen_memory(scan, entries->profile, &lines);
        scanned_add_heading(entries, scan);
        FOR_EACH (line, lines)
            entries_add_wrapped(entries, STYLE_PLAIN, *line, browser->area.width, ROW_INDENT);
        lines_free(lines);
        add_allocators(entries, &scan->result, browser->area.width);
        entries_add_text(entries, STYLE_PLAIN, xstrdup(""));
    }
    entries_add_notes(entries, browser->area.width);
}

static void prepare(struct browser *browser, void *state)
{
    entries_prepare(browser, state, scanned_load, list);
}

static void free_view(void *state)
{
    entries_free(state);
}

const struct view memory_view = {
    .title = "Memory",
    .hints = (const struct hint[]){{ACTION_PAGE_DOWN, "more"}, {ACTION_PROCESS, "process"}, {0}},
    .state_size = sizeof(struct entries),
    .free = free_view,
    .prepare = prepare,
    ENTRIES_OPERATIONS,
};
