#include "tracer/scan/image/method.h"

#include "common/containers.h"

bool method_stop(struct take *take, struct error *error)
{
    if (!take_allows_pause(take, budget_pause_to_copy(&take->budget, take->budget.private_bytes),
                           error))
        return false;
    /*
     * A first copy, which is thrown away, faults our pages in, and the target's out of swap. That
     * takes longer than the copying itself, and so is kept out of the pause.
     */
    bool exiting = take->target->exit_socket >= 0;
    FOR_EACH (area, take->draft.areas)
        if (!exiting && take_is_urgent(area) &&
            !draft_copy(&take->draft, area, &take->files, error))
            return false;
    return take_copy_in_pause(take, error);
}
