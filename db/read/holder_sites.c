#include "db/read/holder_sites.h"

#include <inttypes.h>
#include <string.h>

#include "common/containers.h"
#include "common/units.h"
#include "db/read/origins.h"
#include "db/read/profile_scans.h"

/* A scan tells lost blocks with no stack apart by their size, up to this one. */
enum { LARGEST_EXACT_SIZE = 4096 };

struct builder {
    struct profile *profile;
    struct origins origins;
    struct site *sites;
};

static uint32_t add_link(struct profile *profile, uint32_t caller, const char *name,
                         const char *stable_name)
{
    name = profile_intern(profile, name);
    struct frame frame = {.function = name,
                          .name = name,
                          .short_name = name,
                          .stable_name = profile_intern(profile, stable_name)};
    arrput(profile->links, ((struct link){caller, (uint32_t)arrlen(profile->frames)}));
    arrput(profile->frames, frame);
    return (uint32_t)arrlen(profile->links) - 1;
}

static uint32_t add_process(struct profile *profile, const struct scan *scan)
{
    if (arrlen(profile->scans) == 1)
        return 0;
    const struct summary_process *process = profile_scans_process(profile, scan);
    AUTO_FREE char *program = summary_program(process->command);
    AUTO_FREE char *name = xformat("[%" PRId64 " %s]", process->pid, program);
    return add_link(profile, 0, name, program);
}

static uint32_t add_lost_group(struct builder *builder, uint32_t caller,
                               const struct scan_group *group)
{
    const char *type = group->type ? group->type : "blocks";
    const struct frame *origin = origins_frame(&builder->origins, group);
    uint64_t size = group->count ? group->bytes / group->count : 0;
    AUTO_FREE char *name =
        origin
            ? xformat("%s %sfrom %s", type, group->inferred ? "probably " : "", origin->short_name)
        : group->type               ? xstrdup(type)
        : size > LARGEST_EXACT_SIZE ? xstrdup("large blocks")
                                    : xformat("blocks of %s", units_size((int64_t)size).text);
    uint32_t link = add_link(builder->profile, caller, name, type);
    arrlast(builder->profile->frames).is_loss = true;
    return link;
}

static void add_site(struct builder *builder, uint32_t link, const struct scan_group *group)
{
    int64_t bytes = (int64_t)group->bytes, count = (int64_t)group->count;
    struct site site = {
        .id = arrlen(builder->sites) + 1,
        .link = link,
        .unfolded_link = link,
        .figures = {.live_bytes = bytes,
                    .bytes = bytes,
                    .live_count = count,
                    .count = count,
                    .first_ns = INT64_MAX},
    };
    arrput(builder->sites, site);
}

static void add_scan(struct builder *builder, const struct scan *scan)
{
    struct profile *profile = builder->profile;
    const struct scan_result *result = &scan->result;
    AUTO_FREE uint32_t *holder_links = xcalloc(arrlenu(result->holders) + 1, sizeof(uint32_t));
    AUTO_FREE uint32_t *group_links = xcalloc(arrlenu(result->groups) + 1, sizeof(uint32_t));
    holder_links[0] = add_process(profile, scan);
    FOR_EACH (holder, result->holders) {
        AUTO_FREE char *stable_name = scan_holder_stable_name(holder);
        holder_links[holder - result->holders + 1] =
            add_link(profile, holder_links[holder->parent], holder->name, stable_name);
    }
    group_links[0] = add_link(profile, holder_links[0], "[lost]", "[lost]");
    FOR_EACH (group, result->groups)
        if (group->state == SCAN_LOST)
            group_links[group - result->groups + 1] =
                add_lost_group(builder, group_links[0], group);
    FOR_EACH (group, result->groups)
        add_site(builder,
                 group->state == SCAN_LOST ? group_links[group - result->groups + 1]
                 : group->holder           ? holder_links[group->holder]
                                 : add_lost_group(builder, group_links[group->leak], group),
                 group);
}

void holder_sites_replace(struct profile *profile)
{
    struct builder builder = {.profile = profile, .origins = origins_new(profile)};
    FOR_EACH (scan, profile->scans)
        add_scan(&builder, scan);
    origins_free(&builder.origins);
    arrfree(profile->sites);
    profile->sites = builder.sites;
}

/* An stb_ds hash map from a type to the name of its lost blocks, or NULL if they have several. */
struct loss_name {
    const char *key, *value;
};

static void gather_loss_names(struct loss_name **names, const struct profile *profile)
{
    FOR_EACH (frame, profile->frames) {
        if (!frame->is_loss)
            continue;
        struct loss_name *known = shgetp_null(*names, frame->stable_name);
        if (!known)
            shput(*names, frame->stable_name, frame->name);
        else if (known->value && strcmp(known->value, frame->name) != 0)
            known->value = NULL;
    }
}

static void use_stable_names(struct profile *profile, struct loss_name **names, bool by_type)
{
    FOR_EACH (frame, profile->frames) {
        if (!frame->stable_name || (frame->is_loss && !by_type))
            continue;
        frame->name = frame->stable_name;
        if (frame->is_loss && !shget(*names, frame->stable_name))
            frame->short_name = frame->stable_name;
    }
}

/*
 * The same lost block has its asked size and a stack in one scan of a recording, and neither in
 * another scan. So unless both sides are plain scans, only its type can be compared.
 */
void holder_sites_match_names(struct profile *old, struct profile *new)
{
    bool by_type = !summary_is_only_scan(old->summary) || !summary_is_only_scan(new->summary);
    struct loss_name *names = NULL;
    gather_loss_names(&names, old);
    gather_loss_names(&names, new);
    use_stable_names(old, &names, by_type);
    use_stable_names(new, &names, by_type);
    shfree(names);
}
