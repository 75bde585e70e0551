#include "tracer/recorder/hooks/hook_spec.h"

#include <ctype.h>
#include <string.h>

#include "common/containers.h"
#include "db/schema.h"
#include "tracer/arch/arch.h"

static bool parse_argument(const char **text, const char *word, uint8_t *number)
{
    const char *at = *text;
    if (*number || strncmp(at, word, 3) != 0 || at[3] < '1' || at[3] > '0' + CPU_ARGUMENTS)
        return false;
    *number = (uint8_t)(at[3] - '0');
    *text += 4;
    return true;
}

static bool parse_setting(const char **text, struct hook *hook)
{
    bool resets = strncmp(*text, "reset=", 6) == 0;
    if (resets || strncmp(*text, "pool=", 5) == 0) {
        uint8_t number = hook->pool_arg;
        *text = strchr(*text, '=') + 1;
        if (!parse_argument(text, "arg", &number) || (resets && hook->result))
            return false;
        hook->pool_arg = (unsigned)number & 7u;
        hook->result = resets ? RESULT_POOL_RESET : hook->result;
        return true;
    }
    bool frees = strncmp(*text, "free=", 5) == 0;
    if (!frees && strncmp(*text, "size=", 5) != 0)
        return false;
    *text += 5;
    if (hook_handles_pools(*hook))
        return false;
    if (frees)
        return parse_argument(text, "arg", &hook->free_arg);
    hook->result = RESULT_POINTER;
    bool narrow = **text == 'i';
    hook->flags |= narrow ? HOOK_NARROW : 0;
    if (!parse_argument(text, narrow ? "int" : "arg", &hook->size_arg))
        return false;
    if (**text != '*')
        return true;
    ++*text;
    return parse_argument(text, narrow ? "int" : "arg", &hook->count_arg);
}

/* A C++ name has colons of its own. */
static const char *end_of_name(const char *text)
{
    while ((text = strchr(text, ':')) && strncmp(text, ":size=", 6) != 0 &&
           strncmp(text, ":free=", 6) != 0 && strncmp(text, ":pool=", 6) != 0 &&
           strncmp(text, ":reset=", 7) != 0)
        text++;
    return text;
}

static void parse_offset(struct custom_hook *custom)
{
    const char *plus = strrchr(custom->name, '+');
    if (!plus || plus == custom->name || strncasecmp(plus, "+0x", 3) != 0 ||
        !isxdigit((unsigned char)plus[3]))
        return;
    char *end;
    custom->offset = strtoull(plus + 3, &end, 16);
    if (!*end)
        custom->module = xformat("%.*s", (int)(plus - custom->name), custom->name);
}

bool hook_spec_parse(const char *text, struct custom_hook **hooks, struct error *error)
{
    const char *rest = end_of_name(text);
    AUTO_FREE char *name = xformat("%.*s", rest ? (int)(rest - text) : 0, text);
    struct custom_hook *same = NULL;
    FOR_EACH (custom, *hooks)
        if (strcmp(custom->name, name) == 0)
            same = custom;

    struct hook hook = same ? same->hook : (struct hook){.kind = KIND_CUSTOM};
    bool ok = rest && *name;
    while (ok && *rest) {
        char separator = *rest++;
        ok = (separator == ':' || separator == ',') && parse_setting(&rest, &hook);
    }
    if (hook.pool_arg)
        ok = ok && (hook_handles_pools(hook) ? !hook.free_arg : hook_allocates(hook));
    if (!ok)
        return FAIL(error,
                    "'%s' is not NAME:size=argN, NAME:size=argN*argM, NAME:free=argN, "
                    "NAME:free=argN,size=argM, NAME:size=argN,pool=argM or NAME:reset=argN, with "
                    "arguments from 1 to %d, each given once; for a size of type int, write intN",
                    text, CPU_ARGUMENTS);
    if (!same) {
        arrput(*hooks, (struct custom_hook){.name = xstrdup(name)});
        same = &arrlast(*hooks);
        parse_offset(same);
    }
    same->hook = hook;
    return true;
}

void hook_spec_free(struct custom_hook *hooks)
{
    FOR_EACH (custom, hooks) {
        free(custom->name);
        free(custom->module);
    }
    arrfree(hooks);
}
