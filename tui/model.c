#include "tui/model.h"

#include "common/containers.h"
#include "common/lines.h"
#include "db/read/profile_load.h"
#include "db/read/scans.h"

void model_free(struct model *model)
{
    for (int i = 0; i < SELECTIONS; i++)
        selection_drop(&model->selections[i]);
    profile_free(model->profile);
    growth_mark_free(model->mark);
    lines_free(model->strings);
}

const char *model_keep(struct model *model, const char *text)
{
    arrput(model->strings, xstrdup(text));
    return arrlast(model->strings);
}

/* Whether both follow the same blocks, at whatever moment and however folded. */
static bool same_blocks(const struct filter *a, const struct filter *b)
{
    return a->process == b->process && a->thread == b->thread && a->function == b->function &&
           a->kind == b->kind && a->since_ns == b->since_ns && a->until_ns == b->until_ns;
}

static struct profile *load_difference(const struct model *model, const struct filter *filter,
                                       enum metric *usual, struct error *error)
{
    struct diff *diff = diff_load(model->traces, model->sides, filter, error);
    if (!diff)
        return NULL;
    struct profile *change = diff->change;
    *usual = diff_metric(diff);
    diff->change = NULL;
    diff_free(diff);
    return change;
}

static struct profile *load_profile(const struct model *model, const struct filter *filter,
                                    const struct growth_mark *mark, enum metric *usual,
                                    struct error *error)
{
    if (model->sides)
        return load_difference(model, filter, usual, error);
    struct profile *profile = profile_load(model->traces[DIFF_NEW], filter, error);
    if (profile && mark)
        growth_subtract(profile, mark);
    if (profile)
        *usual = profile_usual_metric(profile);
    return profile;
}

static struct growth_mark *load_mark(const struct model *model, struct filter filter, int64_t at_ns,
                                     struct error *error)
{
    filter.at_ns = at_ns;
    AUTO_PROFILE struct profile *then = profile_load(model->traces[DIFF_NEW], &filter, error);
    return then ? growth_mark(then) : NULL;
}

/* If they cannot be read, the views of a scan say why. */
static bool has_scans(struct trace *trace)
{
    AUTO_SCANS struct scan *scans = NULL;
    return scans_load(trace, &scans, &(struct error){0}) && scans;
}

bool model_load(struct model *model, const struct filter *filter, int64_t mark_ns,
                struct error *error)
{
    bool same_mark = mark_ns == model_mark_time(model) && same_blocks(filter, &model->filter);
    struct growth_mark *mark = same_mark ? model->mark : NULL;
    if (!same_mark && mark_ns != NO_MARK && !(mark = load_mark(model, *filter, mark_ns, error)))
        return false;
    enum metric usual;
    struct profile *profile = load_profile(model, filter, mark, &usual, error);
    if (!same_mark)
        growth_mark_free(profile ? model->mark : mark);
    if (!profile)
        return false;

    for (int i = 0; i < SELECTIONS; i++) {
        if (same_mark && filter->at_ns == model->filter.at_ns)
            selection_carry(&model->selections[i], profile);
        else
            selection_drop(&model->selections[i]);
    }
    struct error why;
    if (!model->metric_is_users || !profile_has_metric(profile, model->metric, &why))
        model->metric = usual;
    profile_free(model->profile);
    model->profile = profile;
    model->mark = mark;
    model->filter = *filter;
    model->has_scans = model->has_scans || has_scans(model->traces[DIFF_NEW]);
    model->generation++;
    return true;
}

int64_t model_mark_time(const struct model *model)
{
    return model->mark ? model->mark->time_ns : NO_MARK;
}

bool model_is_live(const struct model *model)
{
    return !model->sides && model->profile->summary->state == TRACE_RECORDING;
}

void model_release(struct model *model)
{
    for (enum diff_end end = 0; end < DIFF_ENDS; end++)
        if (model->traces[end])
            trace_release(model->traces[end]);
}
