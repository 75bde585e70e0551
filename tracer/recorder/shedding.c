#include "tracer/recorder/shedding.h"

#include "common/containers.h"

enum { FRAMES_OF_A_RETIRED_SITE = 4 };

bool shedding_is_due(const struct shedding *shedding, const struct recorder *recorder,
                     size_t most_nodes)
{
    size_t count = stacks_count_nodes(&recorder->stacks);
    return count > most_nodes && count > 2 * shedding->nodes_kept;
}

void shedding_announce(struct process **processes)
{
    FOR_EACH (process, processes) {
        sent_stacks_change_hashes(&(*process)->sent_stacks);
        merger_forget_last_stack(&(*process)->python.merger);
    }
}

static void keep_stacks_of(struct process *process, struct node_list *nodes)
{
    hash_clear(&process->sent_stacks.older);
    uint64_t cursor = 0;
    for (const struct sent_stack *stack;
         (stack = hash_next(&process->sent_stacks.current, sizeof *stack, &cursor));)
        node_list_keep(nodes, stack->id);

    for (int kind = 0; kind < process->accounts.kind_count; kind++) {
        const struct tally *tally = &process->accounts.ledgers[kind].blocks.tally;
        FOR_EACH (site, tally->sites)
            if (tally_site_holds_memory(tally, site))
                node_list_keep(nodes, site->stack);
    }
}

uint32_t *shedding_choose(struct shedding *shedding, struct recorder *recorder,
                          struct process **processes)
{
    node_list_init(&shedding->nodes, &recorder->stacks);
    FOR_EACH (process, processes)
        keep_stacks_of(*process, &shedding->nodes);
    return node_list_kept_ids(&shedding->nodes);
}

static void retire_sites(struct shedding *shedding, struct recorder *recorder, struct tally *tally)
{
    /* Adding a site may move the array or reuse a place in it, so all are taken out first. */
    struct tally_site *retired = NULL;
    for (uint32_t i = 0; i < arrlenu(tally->sites); i++)
        if (tally->sites[i].stack && !node_list_is_kept(&shedding->nodes, tally->sites[i].stack))
            arrput(retired, tally_remove_site(tally, i));

    FOR_EACH (site, retired) {
        uint32_t stack = node_list_add_innermost(&shedding->nodes, &recorder->stacks, site->stack,
                                                 FRAMES_OF_A_RETIRED_SITE);
        tally_absorb(tally, tally_site(tally, stack, site->first_ns, &recorder->ledgers.site_count),
                     site);
        arrput(shedding->retired, ((struct site_row){.id = site->id,
                                                     .total_id = tally->id,
                                                     .stack_id = site->stack,
                                                     .first_ns = site->first_ns}));
    }
    arrfree(retired);
    tally_flush(tally, recorder->writer);
}

void shedding_apply(struct shedding *shedding, struct recorder *recorder,
                    struct process **processes)
{
    node_list_forget_others(&shedding->nodes, &recorder->stacks);
    FOR_EACH (process, processes)
        for (int kind = 0; kind < (*process)->accounts.kind_count; kind++)
            retire_sites(shedding, recorder, &(*process)->accounts.ledgers[kind].blocks.tally);
    node_list_destroy(&shedding->nodes);
    shedding->nodes_kept = stacks_count_nodes(&recorder->stacks);

    if (shedding->retired && !shedding->has_told) {
        recorder_note(
            recorder, 0,
            "there were too many stacks to keep, so those whose blocks were all freed "
            "before this file began show only their %d innermost frames, as if cut by --depth",
            FRAMES_OF_A_RETIRED_SITE);
        shedding->has_told = true;
    }
}

void shedding_settle(struct shedding *shedding, struct recorder *recorder, bool has_rotated)
{
    if (!has_rotated)
        FOR_EACH (row, shedding->retired)
            writer_put(recorder->writer, ROW_TYPE(site_row), row);
    arrfree(shedding->retired);
}
