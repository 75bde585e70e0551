#include "cli/formats/suppressed.h"

#include "cli/formats/print.h"
#include "common/containers.h"
#include "db/describe/describe.h"
#include "db/describe/leak_lines.h"

struct leak_sum *suppressed_new(const struct suppressions *suppressions)
{
    return xcalloc(arrlenu(suppressions->patterns) + 1, sizeof(struct leak_sum));
}

static struct leak_sum sum_of_all(const struct suppressions *suppressions,
                                  const struct leak_sum *sums)
{
    struct leak_sum all = {0};
    for (size_t rule = 0; rule <= arrlenu(suppressions->patterns); rule++) {
        all.sites += sums[rule].sites;
        figures_add_amount(&all.bytes, sums[rule].bytes, 1);
        figures_add_amount(&all.blocks, sums[rule].blocks, 1);
    }
    return all;
}

static char *describe_rule(const struct suppressions *suppressions, size_t rule)
{
    if (rule == arrlenu(suppressions->patterns))
        return xstrdup("libc's and libstdc++'s own (see --no-default-suppressions)");
    return xformat("leak:%s%s", suppressions->patterns[rule],
                   rule < suppressions->from_user ? "" : "  (the program's own pattern)");
}

void suppressed_print(const struct profile *profile, const struct suppressions *suppressions,
                      const struct leak_sum *sums)
{
    struct leak_sum all = sum_of_all(suppressions, sums);
    if (!all.sites && !suppressions->from_user)
        return;
    AUTO_FREE char *total = leak_lines_sum(profile, all);
    printf("\nSuppressed: %s\n", total);
    size_t unused = 0;
    for (size_t rule = 0; rule <= arrlenu(suppressions->patterns); rule++) {
        AUTO_FREE char *name = describe_rule(suppressions, rule);
        unused += !sums[rule].sites && rule < suppressions->from_user;
        if (sums[rule].sites)
            print_line("%11s %10s  %s", describe_bytes(profile, sums[rule].bytes).text,
                       describe_blocks(profile, sums[rule].blocks).text, name);
    }
    if (unused)
        printf("Patterns that suppressed nothing: %zu of %zu; --json lists them.\n", unused,
               suppressions->from_user);
}

void suppressed_put(struct json *json, const struct suppressions *suppressions,
                    const struct leak_sum *sums)
{
    size_t count = arrlenu(suppressions->patterns);
    struct leak_sum all = sum_of_all(suppressions, sums);
    json_number(json, "suppressed_bytes", all.bytes);
    json_number(json, "suppressed_blocks", all.blocks);
    json_number(json, "runtime_bytes", sums[count].bytes);
    json_number(json, "runtime_blocks", sums[count].blocks);
    json_begin_list(json, "suppressions");
    for (size_t rule = 0; rule < count; rule++) {
        json_begin_object(json, NULL);
        json_string(json, "pattern", suppressions->patterns[rule]);
        json_number(json, "bytes", sums[rule].bytes);
        json_number(json, "blocks", sums[rule].blocks);
        json_number(json, "growth_bytes_per_second", sums[rule].growth);
        json_number(json, "sites", sums[rule].sites);
        json_flag(json, "from_program", rule >= suppressions->from_user);
        json_end(json);
    }
    json_end(json);
}
