#include "db/read/folding.h"

#include <string.h>

#include "common/containers.h"
#include "common/pattern.h"
#include "db/read/names.h"

static bool is_named(const struct frame *frame, const char *pattern)
{
    const char *colon = strrchr(frame->short_name, ':');
    return pattern_match(pattern, frame->short_name) || strcmp(pattern, frame->name) == 0 ||
           (colon && pattern_match(pattern, colon + 1)) ||
           (frame->module && strstr(pattern, ".so") &&
            pattern_match(pattern, names_base(frame->module)));
}

bool folding_mark(const struct profile *profile, const char *pattern, bool *marks)
{
    AUTO_FREE char *part = xformat("*%s*", pattern);
    bool any = false;
    for (int loosely = 0; loosely < 2 && !any; loosely++)
        FOR_EACH (frame, profile->frames)
            if (loosely ? frame->function && pattern_match(part, frame->function)
                        : is_named(frame, pattern))
                any = marks[frame - profile->frames] = true;
    return any;
}

/* A C++ program may well have a namespace called core or alloc, as Rust's library has. */
static bool only_sounds_like_rust(const struct frame *frame)
{
    return frame->file && !pattern_match("*.rs", frame->file) &&
           (pattern_match("core::*", frame->short_name) ||
            pattern_match("alloc::*", frame->short_name));
}

/* An stb_ds hash map by interned path, since many frames share each file. */
struct known_source {
    const char *key;
    bool value;
};

static bool is_library_source(struct known_source **known, const char *file)
{
    if (hmgeti(*known, file) < 0)
        hmput(*known, file, names_is_library_source(file));
    return hmget(*known, file);
}

static bool is_wrapper(struct known_source **known, const struct frame *frame)
{
    return (frame->function && !frame->python && names_is_wrapper(frame->short_name) &&
            !only_sounds_like_rust(frame)) ||
           (frame->file && is_library_source(known, frame->file)) ||
           (frame->module && names_is_wrapper_module(frame->module));
}

static const char *skip_dots(const char *path)
{
    while (strncmp(path, "./", 2) == 0)
        path += 2;
    return path;
}

/* Whether `file` is the file or lies in the folder at `path`. */
static bool is_under(const char *file, const char *path)
{
    file = skip_dots(file);
    path = skip_dots(path);
    size_t length = strlen(path);
    while (length > 0 && path[length - 1] == '/')
        length--;
    if (!*path || strcmp(path, ".") == 0)
        return *file != '/' && *file != '.';
    return strncmp(file, path, length) == 0 && (file[length] == '/' || !file[length]);
}

static bool is_under_somewhere(const char *file, const char *path)
{
    for (const char *slash = file; (slash = strchr(slash, '/'));)
        if (is_under(++slash, path))
            return true;
    return false;
}

/*
 * A trace may come from another machine, so a relative path that fits no file may fit inside one.
 */
static void mark_own(const struct profile *profile, const char *path, enum frame_role *roles)
{
    AUTO_FREE char *real = realpath(path, NULL);
    bool any = false, is_here = !*skip_dots(path) || strcmp(path, ".") == 0;
    for (int loosely = 0; loosely < (is_here ? 1 : 2) && !any; loosely++) {
        FOR_EACH (frame, profile->frames) {
            enum frame_role *role = &roles[frame - profile->frames];
            /* The sources of a distribution's libraries have relative paths too. */
            if (!frame->file || *role == FRAME_WRAPPER ||
                (*frame->file != '/' && frame->module && names_is_runtime_module(frame->module)))
                continue;
            if (loosely ? is_under_somewhere(frame->file, path)
                        : is_under(frame->file, path) || (real && is_under(frame->file, real))) {
                *role = FRAME_OWN;
                any = true;
            }
        }
    }
}

enum frame_role *folding_roles(const struct profile *profile)
{
    const struct filter *filter = &profile->filter;
    size_t count = arrlenu(profile->frames);
    AUTO_FREE bool *skipped = xcalloc(count, sizeof *skipped);
    for (size_t i = 0; i < FILTER_MAX_PATTERNS && filter->skips[i]; i++)
        folding_mark(profile, filter->skips[i], skipped);
    enum frame_role *roles = xcalloc(count, sizeof *roles);
    struct known_source *known = NULL;
    for (size_t i = 0; i < count; i++)
        if (skipped[i] || (!filter->keep_wrappers && is_wrapper(&known, &profile->frames[i])))
            roles[i] = FRAME_WRAPPER;
    hmfree(known);
    for (size_t i = 0; i < FILTER_MAX_PATTERNS && filter->own[i]; i++)
        mark_own(profile, filter->own[i], roles);
    return roles;
}

uint32_t folding_apply(const struct profile *profile, const enum frame_role *roles, uint32_t link)
{
    const struct link *links = profile->links;
    for (uint32_t at = link; profile->filter.own[0] && at; at = links[at].caller)
        if (roles[links[at].frame] == FRAME_OWN)
            return at;
    for (uint32_t at = link; at && !profile_frame(profile, at)->artificial;) {
        const struct frame *frame = profile_frame(profile, at);
        uint32_t caller = links[at].caller;
        /* In a stripped library, a wrapper's own static helper has no name to know it by. */
        bool helper = !frame->function && roles[links[caller].frame] == FRAME_WRAPPER &&
                      frame->module == profile_frame(profile, caller)->module;
        if (!helper && roles[links[at].frame] != FRAME_WRAPPER)
            return at;
        at = caller;
    }
    return link;
}
