#include "tui/views/scanned.h"

#include "common/memory.h"
#include "db/describe/describe.h"
#include "db/describe/scan_screen.h"
#include "db/read/profile_load.h"
#include "db/read/profile_scans.h"

bool scanned_load(struct browser *browser, void *state, struct profile **profile,
                  struct error *error)
{
    (void)state;
    *profile = profile_load_scanned(browser->model.traces[DIFF_NEW], &browser->model.filter, error);
    return *profile;
}

void scanned_add_heading(struct entries *entries, const struct scan *scan)
{
    const struct profile *profile = entries->profile;
    AUTO_FREE char *process =
        describe_process(profile->summary, profile_scans_process(profile, scan));
    AUTO_FREE char *moment = xformat(" at %s", units_time(scan->time_ns).text);
    AUTO_FREE char *heading = scan_screen_heading(scan);
    entries_add_text(entries, STYLE_STRONG,
                     xformat("%sScan%s: %s", process,
                             summary_is_only_scan(profile->summary) ? "" : moment, heading));
}
