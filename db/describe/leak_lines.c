#include "db/describe/leak_lines.h"

#include <string.h>

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/scan_words.h"

enum { PATH_WIDTH = 44 };

struct leak_lines leak_lines_for(const struct profile *profile, const struct leak *leaks)
{
    struct leak_lines lines = {profile, (int)strlen(describe_verdict(VERDICT_ONCE))};
    FOR_EACH (leak, leaks) {
        int width = (int)strlen(describe_verdict(leak->verdict));
        if (leak->rule == SUPPRESS_NONE && width > lines.verdict_width)
            lines.verdict_width = width;
    }
    return lines;
}

char *leak_lines_sum(const struct profile *profile, struct leak_sum sum)
{
    return xformat("%s in %s block%s at %s site%s", describe_bytes(profile, sum.bytes).text,
                   describe_blocks(profile, sum.blocks).text, sum.blocks == 1 ? "" : "s",
                   units_count(sum.sites).text, sum.sites == 1 ? "" : "s");
}

static char *columns(const struct leak_lines *lines, const char *bytes, const char *blocks,
                     const char *growth, const char *verdict)
{
    return xformat("%11s %10s %13s  %-*s  ", bytes, blocks, growth, lines->verdict_width, verdict);
}

char *leak_lines_heading(const struct leak_lines *lines)
{
    char *heading = columns(lines, "BYTES", "BLOCKS", "GROWTH", "VERDICT");
    lines_extend(&heading, "SITE");
    return heading;
}

char *leak_lines_figures(const struct leak_lines *lines, struct leak_sum sum, enum verdict verdict)
{
    AUTO_FREE char *growth =
        xformat("%s%s/s", sum.growth > 0 ? "+" : "", units_size(sum.growth).text);
    return columns(lines, describe_bytes(lines->profile, sum.bytes).text,
                   describe_blocks(lines->profile, sum.blocks).text, sum.growth ? growth : "-",
                   describe_verdict(verdict));
}

char *leak_lines_start(const struct leak_lines *lines, const struct leak *leak)
{
    struct leak_sum alone = {0};
    leaks_add(&alone, leak);
    char *line = leak_lines_figures(lines, alone, leak->verdict);
    AUTO_FREE char *process = describe_process(lines->profile->summary, leak->site->total->process);
    lines_extend(&line, "%s", process);
    return line;
}

char *leak_lines_evidence(const struct leak *leak)
{
    const struct scan_evidence *evidence = &leak->evidence;
    if (!evidence->scan)
        return NULL;
    if (!evidence->holder)
        return xstrdup("lost: nothing points to these blocks");
    char *line = NULL;
    AUTO_FREE char *path =
        scan_words_path(&evidence->scan->result, 0, evidence->holder, PATH_WIDTH);
    if (evidence->lost.count)
        lines_extend(&line, "%s lost; the rest ",
                     describe_share((double)evidence->lost.bytes / (double)evidence->bytes).text);
    lines_extend(&line, "under %s", path);
    if (evidence->is_compared && evidence->holder_growth)
        lines_extend(&line, ", which %s by %s", evidence->holder_growth > 0 ? "grew" : "shrank",
                     units_size(llabs(evidence->holder_growth)).text);
    else if (evidence->is_compared)
        lines_extend(&line, ", which did not grow");
    return line;
}
