/* One line a stack, "main;load;grow 4096", for flame graph tools and speedscope. */
#include <inttypes.h>

#include "cli/formats/export.h"
#include "common/containers.h"
#include "common/lines.h"
#include "db/analysis/merge.h"

static bool write_folded(const struct export_job *job, struct error *error)
{
    (void)error;
    AUTO_FREE uint32_t *merged = NULL;
    AUTO_PROFILE struct profile *stacks = merge_alone(job->profile, IDENTITY_NAME, &merged);
    size_t count = arrlenu(stacks->links);
    AUTO_FREE uint64_t *amounts = xcalloc(count, sizeof *amounts);
    FOR_EACH (site, job->profile->sites)
        amounts[merged[site->link]] += figures_weight(&site->figures, job->metric);

    char **names = NULL;
    FOR_EACH (frame, stacks->frames)
        arrput(names, export_escape(frame->name, ";"));
    uint32_t *path = NULL;
    for (uint32_t leaf = 1; leaf < count && export_keep_going(job, leaf, count); leaf++) {
        if (!amounts[leaf])
            continue;
        for (uint32_t link = leaf; link; link = stacks->links[link].caller)
            arrput(path, stacks->links[link].frame);
        while (arrlen(path) > 0) {
            fputs(names[arrpop(path)], job->out);
            putc(arrlen(path) > 0 ? ';' : ' ', job->out);
        }
        fprintf(job->out, "%" PRIu64 "\n", amounts[leaf]);
    }
    arrfree(path);
    lines_free(names);
    return true;
}

const struct export_format folded_format = {
    .name = "folded",
    .file_names = {"*.folded", "*.collapsed"},
    .takes_holders = true,
    .write = write_folded,
};
