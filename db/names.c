#include "db/names.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"

/* clang-format off */
static const char *const wrappers[] = {
    /* C++ */
    "std::*", "__gnu_cxx::*", "operator new*", "__cxa_allocate_exception", "boost::container::*",
    "absl::*container_internal::*", "llvm::SmallVector*", "llvm::safe_*alloc",
    "llvm::allocate_buffer", "QArrayData::*allocate*",
    /* Rust */
    "alloc::*", "core::*", "hashbrown::*", "<alloc::*", "<core::*", "<std::*", "<hashbrown::*",
    "<* as alloc::*", "<* as core::alloc::*", "__rust_*alloc*", "__rdl_*alloc*", "__rg_*alloc*",
    "__rustc*::__r*alloc*",
    /* libc */
    "malloc", "calloc", "realloc", /* the dynamic linker's own, inlined */
    "strdup", "strndup", "wcsdup", "__strdup", "__strndup", "__GI___strdup", "__GI___strndup",
    "asprintf", "vasprintf", "*__asprintf*", "*__vasprintf*", "*_obstack_newchunk",
    "_obstack_begin*", "call_chunkfun",
    /* xmalloc and its kin */
    "xmalloc", "xcalloc", "xrealloc", "xzalloc", "xmallocz", "x?malloc", "x?calloc", "x?realloc",
    "x?zalloc", "xinmalloc", "x2nrealloc", "xpalloc", "xreallocarray", "xmemdup*", "xstrdup",
    "xstrndup", "xasprintf", "xvasprintf", "do_xmalloc", "ck_malloc", "ck_realloc", "emalloc",
    "ecalloc", "erealloc", "estrdup",
    /* Redis */
    "zmalloc*", "zcalloc*", "zrealloc*", "ztrymalloc*", "ztrycalloc*", "ztryrealloc*", "zstrdup",
    "sdsnew*", "_sdsnewlen", "sdsdup", "sdsempty", "*sdsMakeRoomFor*",
    /* GLib */
    "g_malloc*", "g_realloc*", "g_try_malloc*", "g_try_realloc*", "g_slice_alloc*", "g_strdup*",
    "g_strndup", "g_memdup*",
    /* CPython, SQLite, OpenSSL, nginx, Lua */
    "*PyMem_*alloc", "*PyObject_Malloc", "*PyObject_Calloc", "*PyObject_Realloc",
    "sqlite3Malloc*", "sqlite3Realloc", "sqlite3MemMalloc", "sqlite3MemRealloc", "sqlite3_malloc*",
    "sqlite3_realloc*", "sqlite3DbMalloc*", "sqlite3DbRealloc*", "dbMallocRawFinish",
    "dbReallocFinish", "mallocWithAlarm", "CRYPTO_*alloc", "ngx_alloc", "ngx_calloc",
    "ngx_memalign", "l_alloc", "luaM_*",
};

static const char *const startups[] = {
    "_start", "_start_c", "__libc_start_*", "libc_start_main_stage2", "start_thread", "clone",
    "clone3", "__clone", "__clone3", "__GI___clone*", "execute_native_thread_routine",
    "std::thread::*", "std::__invoke*", "std::rt::*", "std::panic*", "std::sys*",
    "core::ops::function::*",
};
/* clang-format on */

const char *names_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool names_match(const char *pattern, const char *text)
{
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text || *pattern == '?') {
            pattern++, text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

static bool match_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (names_match(patterns[i], text))
            return true;
    return false;
}

bool names_is_wrapper(const char *short_name)
{
    return match_any(wrappers, COUNT_OF(wrappers), short_name);
}

bool names_is_wrapper_module(const char *path)
{
    return names_match("libstdc++.so*", names_base(path)) ||
           names_match("libc++.so*", names_base(path));
}

bool names_is_startup(const char *short_name)
{
    return match_any(startups, COUNT_OF(startups), short_name);
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* What follows the bracket that closes the one at `open`, or NULL if none does. */
static const char *after_brackets(const char *open)
{
    int angles = 0, others = 0;
    for (const char *at = open; *at; at++) {
        if (strchr("([{", *at))
            others++;
        else if (strchr(")]}", *at))
            others--;
        else if (!others && *at == '<')
            angles++;
        else if (!others && *at == '>' && at[-1] != '-')
            angles--;
        if (!angles && !others)
            return at + 1;
    }
    return NULL;
}

/* The length of an operator's name, whose brackets and spaces are not those of the syntax. */
static size_t operator_length(const char *text)
{
    /* The longest first, since template arguments may follow with no space. */
    static const char *const symbols[] = {"()", "<=>", "<<=", ">>=", "->*", "<<",
                                          ">>", "<=",  ">=",  "->",  "<",   ">"};
    const char *end = text + strlen("operator");
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (starts_with(end, symbols[i]))
            return (size_t)(end - text) + strlen(symbols[i]);
    return (size_t)(end - text) + (*end == ' ' ? strcspn(end, "(<") : strspn(end, "=-*[]"));
}

/* The length of a namespace that says nothing, if the text starts with one. */
static size_t idle_namespace_length(const char *text)
{
    static const char *const idle[] = {"(anonymous namespace)::", "__cxx11::", "__1::"};
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        if (*text == *idle[i] && starts_with(text, idle[i]))
            return strlen(idle[i]);
    return 0;
}

static bool is_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static void drop_rust_hash(char *name)
{
    size_t length = strlen(name), digits = 16;
    if (length > digits + 3 && starts_with(name + length - digits - 3, "::h") &&
        strspn(name + length - digits, "0123456789abcdef") == digits)
        name[length - digits - 3] = '\0';
}

/* Copies `name` to `out`, which is as long. Returns false if it is no C++ or Rust name. */
static bool shorten(const char *name, char *out)
{
    char *next = out;
    bool qualified_path = *name == '<'; /* Rust's <Type as Trait>::method */
    bool has_parameters = false;
    for (const char *at = name; *at;) {
        const char *end = at + 1;
        bool starts_word = at == name || !is_word(at[-1]);
        if (starts_word && starts_with(at, "operator") && !is_word(at[8])) {
            end = at + operator_length(at);
            next = mempcpy(next, at, (size_t)(end - at));
            end += starts_with(end, " <");
        } else if (starts_word && idle_namespace_length(at)) {
            end = at + idle_namespace_length(at);
        } else if (*at == '(' || starts_with(at, "[abi:") || (*at == '<' && at > name)) {
            if (!(end = after_brackets(at)))
                return false;
            if (*at == '<')
                next = stpcpy(next, "<>");
            has_parameters |= *at == '(';
            if (*at == '(' && starts_with(end, " const::"))
                end += strlen(" const");
        } else if (*at == ' ' && !qualified_path) {
            if (has_parameters &&
                (strchr("&[", *end) || starts_with(end, "const") || starts_with(end, "volatile")))
                break;
            if (!strchr(end, '('))
                return false;
            next = out; /* all so far was the return type */
            has_parameters = false;
        } else {
            *next++ = *at;
        }
        at = end;
    }
    *next = '\0';
    return next > out;
}

char *names_shorten(const char *name)
{
    char *out = xstrdup(name);
    /* Names from a JIT, such as "JS:*grow /srv/app.js:3:14", are no declarations. */
    if (strchr(name, '/') || !shorten(name, out))
        memcpy(out, name, strlen(name) + 1);
    drop_rust_hash(out);
    return out;
}
