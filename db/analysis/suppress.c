#include "db/analysis/suppress.h"

#include <string.h>
#include <sys/param.h>

#include "common/containers.h"
#include "common/lines.h"
#include "common/pattern.h"
#include "db/analysis/runtime.h"
#include "db/read/blocks.h"
#include "db/read/suppressions.h"

/* Demanglers differ in whether a space parts two closing brackets. The caller frees the result. */
static char *close_up_brackets(const char *name)
{
    char *copy = xstrdup(name), *next = copy;
    for (const char *at = name; *at; at++)
        if (*at != ' ' || at == name || at[-1] != '>' || at[1] != '>')
            *next++ = *at;
    *next = '\0';
    return copy;
}

/* Where the name of a function template begins, if a return type comes before it; or else NULL. */
static const char *after_return_type(const char *pattern)
{
    static const char anonymous[] = "(anonymous namespace)";
    const char *name = NULL;
    int depth = 0;
    for (const char *at = pattern; *at; at++) {
        if (strncmp(at, anonymous, strlen(anonymous)) == 0)
            at += strlen(anonymous) - 1;
        else if (depth == 0 && (*at == '(' || strncmp(at, "operator", strlen("operator")) == 0))
            break;
        else if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -1;
        else if (depth == 0 && *at == ' ')
            name = at + 1;
    }
    bool is_template = name && *name != '<' && strchr(name, '<');
    return is_template && *pattern != '<' ? name : NULL;
}

/*
 * A pattern as it would be for our names, or NULL if it is the same. The sanitizer's have a return
 * type on a template, a prefix on an allocator, and a hash on a Rust function. The caller frees it.
 */
static char *in_our_names(const char *pattern)
{
    static const char prefix[] = "__interceptor_";
    enum { HASH_LENGTH = sizeof "::h0123456789abcdef" - 1 };
    const char *start = pattern + (*pattern == '^'), *name = after_return_type(start);
    size_t length = strlen(start);
    if (strncmp(start, prefix, strlen(prefix)) == 0 && start[strlen(prefix)])
        return xformat("^%s", start + strlen(prefix));
    if (length > HASH_LENGTH && strncmp(start + length - HASH_LENGTH, "::h", 3) == 0 &&
        strspn(start + length - HASH_LENGTH + 3, "0123456789abcdef") == HASH_LENGTH - 3)
        return xformat("%.*s$", (int)(strlen(pattern) - HASH_LENGTH), pattern);
    return name ? xformat("^%s", name) : NULL;
}

/* A pattern in the forms that function names are compared with. */
struct forms {
    char *plain, *ours; /* the latter may be NULL */
};

static struct forms forms_of(const char *pattern)
{
    char *plain = close_up_brackets(pattern);
    return (struct forms){plain, in_our_names(plain)};
}

static bool fits_function(const struct forms *forms, const char *closed_up_name)
{
    return pattern_find(forms->plain, closed_up_name) ||
           (forms->ours && pattern_find(forms->ours, closed_up_name));
}

static void forms_free(struct forms *forms)
{
    free(forms->plain);
    free(forms->ours);
}

bool suppress_matches_function(const char *pattern, const char *function)
{
    struct forms forms = forms_of(pattern);
    AUTO_FREE char *name = close_up_brackets(function);
    bool fits = fits_function(&forms, name);
    forms_free(&forms);
    return fits;
}

/* Many frames share each name, file and module, and there may be thousands of patterns. */
struct matcher {
    struct forms *forms; /* an stb_ds array: of each pattern */
    struct {
        const char *key;
        uint32_t value;
    } * seen; /* by interned text */
};

static uint32_t first_rule(struct matcher *matcher, const char *text, bool is_function)
{
    if (!text)
        return SUPPRESS_NONE;
    if (hmgeti(matcher->seen, text) >= 0)
        return hmget(matcher->seen, text);
    AUTO_FREE char *closed_up = close_up_brackets(text);
    uint32_t rule = SUPPRESS_NONE;
    for (uint32_t i = 0; i < arrlenu(matcher->forms) && rule == SUPPRESS_NONE; i++)
        if (is_function ? fits_function(&matcher->forms[i], closed_up)
                        : pattern_find(matcher->forms[i].plain, closed_up))
            rule = i;
    hmput(matcher->seen, text, rule);
    return rule;
}

/* For each link, the first rule that matches any frame from there outwards. */
static uint32_t *rules_of_links(struct matcher *matcher, const struct profile *profile)
{
    AUTO_FREE uint32_t *of_frames = xcalloc(arrlenu(profile->frames), sizeof *of_frames);
    FOR_EACH (frame, profile->frames) {
        uint32_t function = first_rule(matcher, frame->function, true);
        uint32_t file = first_rule(matcher, frame->file, false);
        uint32_t module = first_rule(matcher, frame->module, false);
        of_frames[frame - profile->frames] = MIN(function, MIN(file, module));
    }
    uint32_t *rules = xcalloc(arrlenu(profile->links), sizeof *rules);
    rules[0] = SUPPRESS_NONE;
    for (ptrdiff_t i = 1; i < arrlen(profile->links); i++)
        rules[i] = MIN(of_frames[profile->links[i].frame], rules[profile->links[i].caller]);
    return rules;
}

/* The sanitizer's stacks begin with the allocator itself, which for C++ has its parameter. */
static uint32_t rule_of_allocator(struct matcher *matcher, struct profile *profile, const char *api)
{
    uint32_t rule = first_rule(matcher, api, true);
    if (!api || !pattern_match("operator new*", api))
        return rule;
    AUTO_FREE char *declared = xformat("%s(unsigned long)", api);
    uint32_t of_declared = first_rule(matcher, profile_intern(profile, declared), true);
    return MIN(rule, of_declared);
}

static bool match_patterns(char **patterns, struct profile *profile, struct trace *trace,
                           uint32_t *rules, struct error *error)
{
    AUTO_FREE const char **apis = xcalloc(arrlenu(profile->sites), sizeof *apis);
    if (!blocks_load_apis(profile, trace, apis, error))
        return false;
    struct matcher matcher = {0};
    FOR_EACH (pattern, patterns)
        arrput(matcher.forms, forms_of(*pattern));
    AUTO_FREE uint32_t *of_links = rules_of_links(&matcher, profile);
    for (ptrdiff_t i = 0; i < arrlen(profile->sites); i++) {
        uint32_t of_allocator = rule_of_allocator(&matcher, profile, apis[i]);
        rules[i] = MIN(of_links[profile->sites[i].unfolded_link], of_allocator);
    }
    FOR_EACH (forms, matcher.forms)
        forms_free(forms);
    arrfree(matcher.forms);
    hmfree(matcher.seen);
    return true;
}

uint32_t *suppress_sites(struct suppressions *suppressions, struct profile *profile,
                         struct trace *trace, struct error *error)
{
    size_t count = arrlenu(profile->sites);
    uint32_t *rules = xcalloc(count, sizeof *rules);
    for (size_t i = 0; i < count; i++)
        rules[i] = SUPPRESS_NONE;
    suppressions->from_user = arrlenu(suppressions->patterns);
    if ((!suppressions->no_defaults && !suppressions_load(trace, &suppressions->patterns, error)) ||
        (suppressions->patterns &&
         !match_patterns(suppressions->patterns, profile, trace, rules, error))) {
        free(rules);
        return NULL;
    }
    for (size_t i = 0; i < count && !suppressions->no_defaults; i++)
        if (rules[i] == SUPPRESS_NONE && runtime_keeps(profile, &profile->sites[i]))
            rules[i] = (uint32_t)arrlen(suppressions->patterns);
    return rules;
}

uint32_t suppress_type(const struct suppressions *suppressions, const char *type)
{
    /* That a block is text is a guess from its contents, and no name of the program's. */
    if (!type || strcmp(type, "text") == 0)
        return SUPPRESS_NONE;
    FOR_EACH (pattern, suppressions->patterns)
        if (pattern - suppressions->patterns < (ptrdiff_t)suppressions->from_user &&
            suppress_matches_function(*pattern, type))
            return (uint32_t)(pattern - suppressions->patterns);
    return SUPPRESS_NONE;
}
