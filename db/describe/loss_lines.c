#include "db/describe/loss_lines.h"

#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/scan_words.h"
#include "db/read/profile_scans.h"

char *loss_lines_total(const struct profile *profile, struct loss_sum total)
{
    struct filter filter = profile->filter;
    filter.at_ns = FILTER_END;
    AUTO_FREE char *selection = describe_filter(&filter);
    char *text = xformat("Lost (%s): %s", selection, scan_words_amount(total.all).text);
    if (total.indirect.count)
        lines_extend(&text, ", with %s lost indirectly", scan_words_amount(total.indirect).text);
    return text;
}

static char *columns(const char *bytes, const char *blocks, const char *indirect)
{
    return xformat("%11s %10s %11s  ", bytes, blocks, indirect);
}

char *loss_lines_heading(void)
{
    char *heading = columns("BYTES", "BLOCKS", "INDIRECT");
    lines_extend(&heading, "SITE");
    return heading;
}

char *loss_lines_figures(struct loss_sum sum)
{
    return columns(units_size((int64_t)sum.all.bytes).text,
                   units_count((int64_t)sum.all.count).text,
                   sum.indirect.count ? units_size((int64_t)sum.indirect.bytes).text : "-");
}

char *loss_lines_first(const struct profile *profile, const struct loss *loss)
{
    struct loss_sum alone = {0};
    losses_add(&alone, loss);
    char *line = loss_lines_figures(alone);
    AUTO_FREE char *process =
        describe_process(profile->summary, profile_scans_process(profile, loss->scan));
    AUTO_FREE char *blocks = scan_words_group(&loss->blocks);
    const struct frame *site = loss->site ? profile_frame(profile, loss->site->link) : NULL;
    if (site)
        lines_extend(&line, "%s%s%s  %s", process, loss->blocks.inferred ? "probably " : "",
                     site->short_name, describe_frame_place(site).text);
    else
        lines_extend(&line, "%s(no stack) %s", process, blocks);
    return line;
}

static char *describe_held(const struct profile *profile, const struct loss *part)
{
    AUTO_FREE char *blocks = scan_words_group(&part->blocks);
    char *line = xformat("holding %s", blocks);
    if (part->site) {
        AUTO_FREE char *origin =
            scan_words_origin(profile_frame(profile, part->site->link), part->blocks.inferred);
        lines_extend(&line, ", %s", origin);
    }
    return line;
}

char **loss_lines_details(const struct profile *profile, const struct loss *loss, size_t most)
{
    const struct scan_group *blocks = &loss->blocks;
    char **lines = NULL;
    if (loss->site)
        arrput(lines, scan_words_group(blocks));
    /* An address is a clue only for want of a stack, but contents were asked for. */
    if (blocks->sample_count && (!loss->site || blocks->samples[0].content_size))
        arrput(lines, scan_words_sample(&blocks->samples[0]));
    struct loss_sum rest = {0};
    for (size_t i = 0; i < arrlenu(loss->held); i++) {
        if (i < most)
            arrput(lines, describe_held(profile, &loss->held[i]));
        else
            losses_add(&rest, &loss->held[i]);
    }
    if (rest.losses)
        arrput(lines, xformat("and another %s", scan_words_amount(rest.all).text));
    return lines;
}
