#include "cli/formats/lost.h"

#include <inttypes.h>

#include "cli/formats/members.h"
#include "cli/formats/print.h"
#include "cli/formats/scan.h"
#include "cli/formats/suppressed.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/describe/describe.h"
#include "db/describe/loss_lines.h"
#include "db/read/profile_scans.h"

enum { MOST_HELD = 3 };

/* The caller frees them. */
static struct leak_sum *sum_suppressed(const struct leaks_report *report, const struct loss *losses)
{
    struct leak_sum *sums = suppressed_new(&report->suppressions);
    FOR_EACH (loss, losses) {
        struct loss_sum alone = {0};
        losses_add(&alone, loss);
        struct leak leak = {.bytes = (int64_t)alone.all.bytes, .blocks = (int64_t)alone.all.count};
        if (loss->rule != SUPPRESS_NONE)
            leaks_add(&sums[loss->rule], &leak);
    }
    return sums;
}

static void print_loss(const struct leaks_report *report, const struct loss *loss)
{
    const struct profile *profile = report->profile;
    AUTO_FREE char *first = loss_lines_first(profile, loss);
    AUTO_FREE char *callers =
        loss->site ? describe_callers(profile, loss->site->link, report->listing.frames) : NULL;
    print_line("%s", first);
    if (callers)
        print_line("%8s%s", "", callers);
    char **details = loss_lines_details(profile, loss, MOST_HELD);
    FOR_EACH (detail, details)
        print_line("%8s%s", "", *detail);
    lines_free(details);
}

static void write_text(const struct leaks_report *report, const struct loss *losses)
{
    struct loss_sum total = losses_total(losses), rest = {0};
    AUTO_FREE char *sum = loss_lines_total(report->profile, total);
    AUTO_FREE char *heading = loss_lines_heading();
    print_scanned(report->profile);
    print_line("%s", sum);
    if (total.losses)
        puts(heading);
    size_t listed = 0;
    FOR_EACH (loss, losses) {
        if (loss->rule != SUPPRESS_NONE || ferror(stdout))
            continue;
        if (listed++ < listing_limit(&report->listing))
            print_loss(report, loss);
        else
            losses_add(&rest, loss);
    }
    AUTO_FREE char *figures = loss_lines_figures(rest);
    if (rest.losses)
        printf("%s(%" PRId64 " more; see --top)\n", figures, rest.losses);
    AUTO_FREE struct leak_sum *suppressed = sum_suppressed(report, losses);
    suppressed_print(report->profile, &report->suppressions, suppressed);
}

static void put_sum(struct json *json, struct loss_sum sum)
{
    json_number(json, "bytes", (int64_t)sum.all.bytes);
    json_number(json, "blocks", (int64_t)sum.all.count);
    json_number(json, "indirect_bytes", (int64_t)sum.indirect.bytes);
    json_number(json, "indirect_blocks", (int64_t)sum.indirect.count);
}

/* Begins the object of a loss, or of a part that hangs from one. */
static void begin_blocks(struct json *json, const struct profile *profile, const struct loss *loss)
{
    struct loss_sum alone = {0};
    losses_add(&alone, loss);
    listing_begin_json(json, profile, loss->site ? loss->site->link : 0);
    put_sum(json, alone);
    json_string(json, "type", loss->blocks.type);
    json_flag(json, "inferred", loss->blocks.inferred);
    json_number_if(json, loss->site, "stack_id", loss->blocks.stack);
    members_stack(json, profile, loss->site ? loss->site->unfolded_link : 0);
    scan_write_samples(json, &loss->blocks);
}

static void put_loss(struct json *json, const struct profile *profile, const struct loss *loss)
{
    begin_blocks(json, profile, loss);
    json_flag(json, "cycle", loss->blocks.cycle);
    json_number(json, "process_id", loss->scan->process_id);
    json_number(json, "pid", profile_scans_process(profile, loss->scan)->pid);
    json_number(json, "scan_id", loss->scan->id);
    json_begin_list(json, "holds");
    FOR_EACH (part, loss->held) {
        begin_blocks(json, profile, part);
        json_end(json);
    }
    json_end(json);
    json_end(json);
}

static void write_json(const struct leaks_report *report, const struct loss *losses)
{
    const struct profile *profile = report->profile;
    struct loss_sum total = losses_total(losses);
    struct json *json = &(struct json){.out = stdout};
    leaks_begin_json(json, report, (int64_t)total.all.bytes);
    json_flag(json, "lost", true);
    put_sum(json, total);
    json_begin_list(json, "sites");
    size_t listed = 0, limit = listing_limit(&report->listing);
    FOR_EACH (loss, losses)
        if (loss->rule == SUPPRESS_NONE && listed < limit && !ferror(stdout)) {
            put_loss(json, profile, loss);
            listed++;
        }
    json_end(json);
    json_number(json, "omitted_sites", total.losses - (int64_t)listed);
    AUTO_FREE struct leak_sum *suppressed = sum_suppressed(report, losses);
    suppressed_put(json, &report->suppressions, suppressed);
    json_end(json);
}

void lost_write(const struct leaks_report *report, const struct loss *losses)
{
    (report->listing.json ? write_json : write_text)(report, losses);
}
