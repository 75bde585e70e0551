#include "db/describe/scan_screen.h"

#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/holder_paths.h"
#include "db/analysis/losses.h"
#include "db/describe/scan_words.h"

enum { MOST_HOLDERS = 7, MOST_LEAKS = 4, MOST_PINNERS = 2, MOST_DOUBTS = 3 };
/* A row is a size, a share and then its text. */
enum { TEXT_COLUMN = 18, TEXT_WIDTH = 62 };

struct screen {
    const struct scan *scan;
    const struct scan_result *result;
    struct origins origins;
    char ***lines;
};

#define SAY(screen, ...) arrput(*(screen)->lines, xformat(__VA_ARGS__))

static struct units_text size_of(uint64_t bytes)
{
    return units_size((int64_t)bytes);
}

static void add_row(const struct screen *screen, uint64_t bytes, uint64_t whole, const char *text)
{
    SAY(screen, "%11s %4s  %s", size_of(bytes).text,
        describe_share(whole ? (double)bytes / (double)whole : 0).text, text);
}

static void add_origin(const struct screen *screen, struct origin_site origin, size_t indent)
{
    if (!origin.site)
        return;
    AUTO_FREE char *text = scan_words_origin(
        profile_frame(screen->origins.profile, origin.site->link), origin.inferred);
    SAY(screen, "%*s%s", (int)(TEXT_COLUMN + indent), "", text);
}

static void add_pinners(struct screen *screen)
{
    const struct scan_result *result = screen->result;
    const struct scan_group *shown[MOST_PINNERS] = {0};
    for (size_t i = 0; i < MOST_PINNERS; i++) {
        FOR_EACH (group, result->groups)
            if (group != shown[0] && (!shown[i] || group->pinned_bytes > shown[i]->pinned_bytes))
                shown[i] = group;
        const struct scan_group *group = shown[i];
        if (!group || group->pinned_bytes <= (i ? result->memory[SCAN_PART_FRAGMENTS] / 10 : 0))
            return;
        AUTO_FREE char *blocks = scan_words_group(group);
        AUTO_FREE char *path = scan_words_path(result, 0, group->holder, TEXT_WIDTH - 10);
        SAY(screen, "%*s  %s pinned by %s", TEXT_COLUMN, "", size_of(group->pinned_bytes).text,
            blocks);
        SAY(screen, "%*s    %s%s", TEXT_COLUMN, "", group->holder ? "under " : "which are lost",
            path);
        add_origin(screen,
                   (struct origin_site){origins_site(&screen->origins, group), group->inferred}, 4);
    }
}

static void add_memory(struct screen *screen)
{
    static const char *const meanings[SCAN_PARTS] = {
        [SCAN_PART_BLOCKS] = "blocks in use",
        [SCAN_PART_FRAGMENTS] = "fragments: free space and headers between them",
        [SCAN_PART_RELEASABLE] = "releasable: free pages that the allocator could give back",
        [SCAN_PART_STACKS] = "stacks",
        [SCAN_PART_FILES] = "files: code and mapped data",
        [SCAN_PART_SHARED] = "shared memory",
        [SCAN_PART_ALLOCTRACE] = "alloctrace's own",
        [SCAN_PART_OTHER] = "other: globals, and memory that no known allocator owns",
    };
    const struct scan_result *result = screen->result;
    AUTO_FREE char *small_names = NULL;
    uint64_t small_bytes = 0;
    SAY(screen, "Where RSS is");
    for (int part = 0; part < SCAN_PARTS; part++) {
        uint64_t bytes = result->memory[part];
        if (part == SCAN_PART_BLOCKS || bytes > result->rss_bytes / 100) {
            add_row(screen, bytes, result->rss_bytes, meanings[part]);
            if (part == SCAN_PART_FRAGMENTS && result->fragmented)
                add_pinners(screen);
        } else if (bytes) {
            lines_extend(&small_names, "%s%s", small_names ? ", " : "",
                         scan_part_name((enum scan_part)part));
            small_bytes += bytes;
        }
    }
    if (small_names)
        add_row(screen, small_bytes, result->rss_bytes, small_names);
    if (result->advice)
        SAY(screen, "  %s", result->advice);
}

static void add_holders(struct screen *screen)
{
    const struct scan_result *result = screen->result;
    struct scan_amount all = scan_amount_in_use(result);
    uint64_t rest = scan_amount_of(result, SCAN_REACHABLE).bytes;
    SAY(screen, "Who holds the %s in %s", size_of(all.bytes).text,
        scan_words_count(all.count).text);
    struct holder_chain *outline = holder_paths_outline(result, MOST_HOLDERS);
    uint32_t frames[MOST_HOLDERS]; /* of the origin at each depth, or 0 */
    FOR_EACH (chain, outline) {
        const struct scan_holder *holder = &result->holders[chain->first - 1];
        size_t indent = chain->depth * 2;
        struct place_text blocks = scan_words_count(holder->count);
        AUTO_FREE char *path = scan_words_path(result, chain->first, chain->last,
                                               TEXT_WIDTH - indent - strlen(blocks.text) - 2);
        AUTO_FREE char *text = xformat("%*s%s, %s", (int)indent, "", path, blocks.text);
        add_row(screen, holder->bytes, all.bytes, text);
        struct origin_site origin = holder_paths_origin(result, chain->first, &screen->origins);
        frames[chain->depth] =
            origin.site ? screen->origins.profile->links[origin.site->link].frame : 0;
        if (!chain->depth || frames[chain->depth] != frames[chain->depth - 1])
            add_origin(screen, origin, indent + 2);
        rest -= chain->depth || holder->bytes > rest ? 0 : holder->bytes;
    }
    if (rest > all.bytes / 100)
        add_row(screen, rest, all.bytes, "(smaller holders)");
    arrfree(outline);
}

static void add_leaks(struct screen *screen)
{
    const struct scan_result *result = screen->result;
    struct scan_amount lost = scan_amount_of(result, SCAN_LOST);
    struct scan_amount indirect = scan_amount_of(result, SCAN_INDIRECT);
    uint64_t rest = lost.bytes + indirect.bytes, all = scan_amount_in_use(result).bytes;
    if (!lost.count) {
        SAY(screen, "What is lost: nothing%s", result->complete ? "" : " that is certain");
        return;
    }
    SAY(screen, "What is lost: %s in %s", size_of(rest).text,
        scan_words_count(lost.count + indirect.count).text);
    struct loss *leaks =
        losses_find(screen->scan, 1, &screen->origins, &(struct loss_query){.frames = 1});
    for (ptrdiff_t i = 0; i < arrlen(leaks) && i < MOST_LEAKS; i++) {
        const struct scan_group *leak = &leaks[i].blocks;
        AUTO_FREE char *text = scan_words_group(leak);
        AUTO_FREE char *held = xformat("holding %s in %s", size_of(leak->indirect_bytes).text,
                                       scan_words_count(leak->indirect_count).text);
        bool fits = strlen(text) + strlen(", ") + strlen(held) <= TEXT_WIDTH;
        if (leak->indirect_count && fits)
            lines_extend(&text, ", %s", held);
        add_row(screen, leak->bytes + leak->indirect_bytes, all, text);
        if (leak->indirect_count && !fits)
            SAY(screen, "%*s  %s", TEXT_COLUMN, "", held);
        add_origin(screen, (struct origin_site){leaks[i].site, leak->inferred}, 2);
        rest -= leak->bytes + leak->indirect_bytes;
    }
    if (arrlen(leaks) > MOST_LEAKS) {
        AUTO_FREE char *text =
            xformat("(%td more; see 'alloctrace leaks --lost')", arrlen(leaks) - MOST_LEAKS);
        add_row(screen, rest, all, text);
    }
    losses_free(leaks);
}

static void add_doubts(const struct screen *screen)
{
    const struct scan_result *result = screen->result;
    for (ptrdiff_t i = 0; i < arrlen(result->doubts) && i < MOST_DOUBTS; i++)
        SAY(screen, "Not complete: %s.", result->doubts[i]);
    if (arrlen(result->doubts) > MOST_DOUBTS)
        SAY(screen, "The table scan_doubts has %td more reasons.",
            arrlen(result->doubts) - MOST_DOUBTS);
    if (result->unknown_bytes)
        SAY(screen, "%s of heap is unknown: it counts as other, and as a root.",
            size_of(result->unknown_bytes).text);
}

char *scan_screen_heading(const struct scan *scan)
{
    const struct scan_result *result = &scan->result;
    bool is_core = strcmp(scan->method, "core") == 0;
    char *text =
        xformat("%s %s", size_of(result->rss_bytes).text, is_core ? "in the core" : "resident");
    FOR_EACH (allocator, result->allocators)
        lines_extend(&text, "%s%s", allocator == result->allocators ? ", " : " and ",
                     allocator->name);
    if (!is_core)
        lines_extend(&text, "; paused %s (%s)", units_time(scan->pause_ns).text, scan->method);
    return text;
}

static struct screen begin_screen(const struct scan *scan, const struct profile *profile,
                                  char ***lines)
{
    return (struct screen){
        .scan = scan, .result = &scan->result, .origins = origins_new(profile), .lines = lines};
}

void scan_screen_memory(const struct scan *scan, const struct profile *profile, char ***lines)
{
    struct screen screen = begin_screen(scan, profile, lines);
    add_memory(&screen);
    origins_free(&screen.origins);
}

void scan_screen_lines(const struct scan *scan, const struct profile *profile, char ***lines)
{
    struct screen screen = begin_screen(scan, profile, lines);
    add_doubts(&screen);
    SAY(&screen, "%s", "");
    add_memory(&screen);
    if (arrlen(scan->result.allocators)) {
        SAY(&screen, "%s", "");
        add_holders(&screen);
        SAY(&screen, "%s", "");
        add_leaks(&screen);
    }
    origins_free(&screen.origins);
}
