#include "symbolizer/demangle.h"

#include <ctype.h>
#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "common/containers.h"

/* libiberty takes about 100 bytes of stack for each byte of a symbol. */
enum { LONGEST_SYMBOL = 32 * 1024, LONGEST_NAME = 256 * 1024 };

static const char *const clone_marks[] = {
    ".constprop",  ".isra",  ".part", ".cold",   ".lto_priv",
    ".localalias", ".clone", ".llvm", ".__uniq", ".specialized",
};

struct output {
    char *text; /* an stb_ds array */
    jmp_buf too_long;
};

static bool is_clone_mark(const char *suffix)
{
    if (isdigit((unsigned char)suffix[1]))
        return !suffix[1 + strspn(suffix + 1, "0123456789")];
    for (size_t i = 0; i < COUNT_OF(clone_marks); i++)
        if (strcmp(suffix, clone_marks[i]) == 0)
            return true;
    return false;
}

static char *original_symbol(const char *symbol)
{
    static const char glibc_internal[] = "__GI_";
    if (strncmp(symbol, glibc_internal, strlen(glibc_internal)) == 0)
        symbol += strlen(glibc_internal);
    char *copy = xstrdup(symbol);
    for (char *dot; (dot = strrchr(copy, '.')) && dot != copy && is_clone_mark(dot);)
        *dot = '\0';
    return copy;
}

/* Back references let a short symbol expand without end, and libiberty has no way to stop. */
static void append(const char *piece, size_t length, void *context)
{
    struct output *output = context;
    if (arrlenu(output->text) + length > LONGEST_NAME)
        longjmp(output->too_long, 1);
    if (length > 0)
        memcpy(arraddnptr(output->text, length), piece, length);
}

static bool expand(const char *symbol, struct output *output)
{
    if (setjmp(output->too_long))
        return false;
    /* Rust's older names are valid C++ too, so it goes first. */
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    arrfree(output->text);
    /* The recursion limit would refuse every symbol over 1 KiB. */
    return cplus_demangle_v3_callback(
        symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, append, output);
}

bool demangle_applies(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

char *demangle(const char *symbol)
{
    char *name = original_symbol(symbol);
    struct output output = {0};
    if (demangle_applies(name) && strlen(name) <= LONGEST_SYMBOL && expand(name, &output) &&
        output.text) {
        free(name);
        name = xformat("%.*s", (int)arrlen(output.text), output.text);
    }
    arrfree(output.text);
    return name;
}
