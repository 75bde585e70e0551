#include "db/describe/scan_screen.h"

#include <stdio.h>
#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/holder_paths.h"
#include "db/describe/describe.h"

enum { MOST_HOLDERS = 7, MOST_LEAKS = 4, MOST_PINNERS = 2, MOST_DOUBTS = 3 };
/* A row is a size, a share and then its text. */
enum { TEXT_COLUMN = 18, TEXT_WIDTH = 62, LONGEST_NAME = 48 };

struct screen {
    const struct scan_result *result;
    const struct profile *profile;
    struct {
        int64_t key;    /* a stack_id */
        uint32_t value; /* the frame of its site, or 0 */
    } * frames;
    char ***lines;
};

#define SAY(screen, ...) arrput(*(screen)->lines, xformat(__VA_ARGS__))

static struct units_text size_of(uint64_t bytes)
{
    return units_size((int64_t)bytes);
}

/* Such as "1 block" or "1,200 blocks". */
static struct place_text blocks_of(uint64_t count)
{
    struct place_text blocks;
    snprintf(blocks.text, sizeof blocks.text, "%s block%s", units_count((int64_t)count).text,
             count == 1 ? "" : "s");
    return blocks;
}

static void add_row(const struct screen *screen, uint64_t bytes, uint64_t whole, const char *text)
{
    SAY(screen, "%11s %4s  %s", size_of(bytes).text,
        describe_share(whole ? (double)bytes / (double)whole : 0).text, text);
}

/* Cuts a long name at the start of a character. */
static void add_name(char **text, const char *name)
{
    size_t length = strlen(name);
    if (length > LONGEST_NAME)
        for (length = LONGEST_NAME - 3; length && (name[length] & 0xc0) == 0x80;)
            length--;
    lines_extend(text, "%.*s%s", (int)length, name, name[length] ? "..." : "");
}

char *scan_screen_path(const struct scan_result *result, uint32_t from, uint32_t to, size_t width)
{
    uint32_t *path = holder_paths_between(result, from, to);
    char *text = NULL;
    /* The first and the last say the most, so names are left out from the second on. */
    for (size_t left_out = 0; !text; left_out++) {
        text = xstrdup("");
        for (size_t i = 0; i < arrlenu(path); i += i ? 1 : 1 + left_out) {
            lines_extend(&text, "%s",
                         !i                              ? ""
                         : left_out && i == 1 + left_out ? " > ... > "
                                                         : " > ");
            add_name(&text, result->holders[path[i] - 1].name);
        }
        if (strlen(text) > width && left_out + 2 < arrlenu(path)) {
            free(text);
            text = NULL;
        }
    }
    arrfree(path);
    return text;
}

static uint32_t frame_of(struct screen *screen, const struct scan_group *group)
{
    return hmget(screen->frames, (int64_t)group->stack);
}

static void add_origin(const struct screen *screen, uint32_t frame, bool inferred, size_t indent)
{
    const struct frame *site = &screen->profile->frames[frame];
    SAY(screen, "%*s%s %s  %s", (int)(TEXT_COLUMN + indent), "",
        inferred ? "probably from" : "from", site->short_name, describe_frame_place(site).text);
}

/* Such as "12 blocks of Session, 48 B each". The caller frees it. */
static char *describe_group(const struct scan_group *group)
{
    char *text = xstrdup(blocks_of(group->count).text);
    if (group->type) {
        lines_extend(&text, " of ");
        add_name(&text, group->type);
    }
    if (group->count > 1)
        lines_extend(&text, ", %s%s each", group->bytes % group->count ? "about " : "",
                     size_of(group->bytes / group->count).text);
    return text;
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
        AUTO_FREE char *blocks = describe_group(group);
        AUTO_FREE char *path = scan_screen_path(result, 0, group->holder, TEXT_WIDTH - 10);
        SAY(screen, "%*s  %s pinned by %s", TEXT_COLUMN, "", size_of(group->pinned_bytes).text,
            blocks);
        SAY(screen, "%*s    %s%s", TEXT_COLUMN, "", group->holder ? "under " : "which are lost",
            path);
        if (frame_of(screen, group))
            add_origin(screen, frame_of(screen, group), group->inferred, 4);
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

/* The site that made most of a holder's bytes, or 0. */
static uint32_t main_origin(struct screen *screen, uint32_t holder, bool *inferred)
{
    struct {
        uint32_t key;
        uint64_t bytes, inferred_bytes;
    } *sums = NULL;
    AUTO_FREE bool *inside = holder_paths_subtree(screen->result, holder);
    uint32_t found = 0;
    FOR_EACH (group, screen->result->groups) {
        uint32_t frame = inside[group->holder] ? frame_of(screen, group) : 0;
        if (!frame)
            continue;
        __typeof__(*sums) sum = hmgets(sums, frame);
        sum.key = frame;
        sum.bytes += group->bytes;
        sum.inferred_bytes += group->inferred ? group->bytes : 0;
        hmputs(sums, sum);
        if (sum.bytes > screen->result->holders[holder - 1].bytes / 2) {
            found = frame;
            *inferred = sum.bytes - sum.inferred_bytes <= sum.bytes / 2;
        }
    }
    hmfree(sums);
    return found;
}

static void add_holders(struct screen *screen)
{
    const struct scan_result *result = screen->result;
    struct scan_amount all = scan_amount_in_use(result);
    uint64_t rest = scan_amount_of(result, SCAN_REACHABLE).bytes;
    SAY(screen, "Who holds the %s in %s", size_of(all.bytes).text, blocks_of(all.count).text);
    struct holder_chain *outline = holder_paths_outline(result, MOST_HOLDERS);
    uint32_t origins[MOST_HOLDERS]; /* at each depth */
    FOR_EACH (chain, outline) {
        const struct scan_holder *holder = &result->holders[chain->first - 1];
        size_t indent = chain->depth * 2;
        struct place_text blocks = blocks_of(holder->count);
        AUTO_FREE char *path = scan_screen_path(result, chain->first, chain->last,
                                                TEXT_WIDTH - indent - strlen(blocks.text) - 2);
        AUTO_FREE char *text = xformat("%*s%s, %s", (int)indent, "", path, blocks.text);
        add_row(screen, holder->bytes, all.bytes, text);
        bool inferred = false;
        uint32_t origin = origins[chain->depth] = main_origin(screen, chain->first, &inferred);
        if (origin && (!chain->depth || origin != origins[chain->depth - 1]))
            add_origin(screen, origin, inferred, indent + 2);
        rest -= chain->depth || holder->bytes > rest ? 0 : holder->bytes;
    }
    if (rest > all.bytes / 100)
        add_row(screen, rest, all.bytes, "(smaller holders)");
    arrfree(outline);
}

static int compare_leaks(const void *left, const void *right)
{
    const struct scan_group *a = left, *b = right;
    uint64_t a_bytes = a->bytes + a->indirect_bytes, b_bytes = b->bytes + b->indirect_bytes;
    return (a_bytes < b_bytes) - (a_bytes > b_bytes);
}

/* The lost groups, with those of one site and type merged, as an stb_ds array by falling size. */
static struct scan_group *list_leaks(struct screen *screen)
{
    struct scan_group *leaks = NULL;
    struct {
        char *key;
        ptrdiff_t value;
    } *places = NULL;
    sh_new_arena(places);
    FOR_EACH (group, screen->result->groups) {
        if (group->state != SCAN_LOST)
            continue;
        AUTO_FREE char *key = xformat("%u %d %d %s", frame_of(screen, group), group->cycle,
                                      group->inferred, group->type ? group->type : "");
        if (!frame_of(screen, group) || shgeti(places, key) < 0) {
            shput(places, key, arrlen(leaks));
            arrput(leaks, *group);
            continue;
        }
        struct scan_group *leak = &leaks[shget(places, key)];
        leak->count += group->count;
        leak->bytes += group->bytes;
        leak->indirect_count += group->indirect_count;
        leak->indirect_bytes += group->indirect_bytes;
    }
    shfree(places);
    if (leaks)
        qsort(leaks, arrlenu(leaks), sizeof *leaks, compare_leaks);
    return leaks;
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
        blocks_of(lost.count + indirect.count).text);
    struct scan_group *leaks = list_leaks(screen);
    for (ptrdiff_t i = 0; i < arrlen(leaks) && i < MOST_LEAKS; i++) {
        const struct scan_group *leak = &leaks[i];
        AUTO_FREE char *text = describe_group(leak);
        if (leak->cycle)
            lines_extend(&text, leak->count == 1 ? ", in a cycle" : ", in cycles");
        AUTO_FREE char *held = xformat("holding %s in %s", size_of(leak->indirect_bytes).text,
                                       blocks_of(leak->indirect_count).text);
        bool fits = strlen(text) + strlen(", ") + strlen(held) <= TEXT_WIDTH;
        if (leak->indirect_count && fits)
            lines_extend(&text, ", %s", held);
        add_row(screen, leak->bytes + leak->indirect_bytes, all, text);
        if (leak->indirect_count && !fits)
            SAY(screen, "%*s  %s", TEXT_COLUMN, "", held);
        if (frame_of(screen, leak))
            add_origin(screen, frame_of(screen, leak), leak->inferred, 2);
        rest -= leak->bytes + leak->indirect_bytes;
    }
    if (arrlen(leaks) > MOST_LEAKS) {
        AUTO_FREE char *text =
            xformat("(%td more; see 'alloctrace leaks --lost')", arrlen(leaks) - MOST_LEAKS);
        add_row(screen, rest, all, text);
    }
    arrfree(leaks);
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
    struct screen screen = {.result = &scan->result, .profile = profile, .lines = lines};
    for (ptrdiff_t i = 0; profile && i < arrlen(profile->sites); i++)
        if (profile->sites[i].stack_id)
            hmput(screen.frames, profile->sites[i].stack_id,
                  profile->links[profile->sites[i].link].frame);
    return screen;
}

void scan_screen_memory(const struct scan *scan, const struct profile *profile, char ***lines)
{
    struct screen screen = begin_screen(scan, profile, lines);
    add_memory(&screen);
    hmfree(screen.frames);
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
    hmfree(screen.frames);
}
