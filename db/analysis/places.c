#include "db/analysis/places.h"

#include "common/containers.h"

struct place *places_lay_out(const struct profile *profile, uint32_t *place)
{
    uint32_t count = (uint32_t)arrlen(profile->links);
    AUTO_FREE uint32_t *size = xcalloc(count, sizeof *size);
    FOR_EACH (site, profile->sites)
        size[site->link] = 1;
    size[0] = 1;
    for (uint32_t link = count - 1; link > 0; link--) {
        uint32_t *callers = &size[profile->links[link].caller];
        if (size[link])
            *callers += size[link] + !*callers;
    }
    uint32_t place_count = size[0];
    struct place *places = xcalloc(place_count, sizeof *places);
    places[0].end = place_count;
    /* Once a link is placed, its `size` becomes the place for its next callee. */
    size[0] = 1;
    for (uint32_t link = 1; link < count; link++) {
        if (count - link > 2 * LOOK_AHEAD) {
            __builtin_prefetch(&size[profile->links[link + 2 * LOOK_AHEAD].caller]);
            __builtin_prefetch(places + size[profile->links[link + LOOK_AHEAD].caller]);
        }
        if (!size[link])
            continue;
        uint32_t *next = &size[profile->links[link].caller];
        place[link] = *next;
        *next += size[link];
        places[place[link]] = (struct place){profile->links[link].frame, *next};
        size[link] = place[link] + 1;
    }
    return places;
}
