#include "db/read/names.h"

#include <string.h>

#include "common/memory.h"
#include "common/pattern.h"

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

/* Where the standard libraries keep their sources. Line tables alone give such frames bare names. */
static const char *const library_sources[] = {
    /* C++ */
    "*/include/c++/*", "*/libstdc++-v3/*", "*/libcxx/include/*", "*/libcxx/src/*",
    "*/include/*/c++/*", "*/boost/container/*", "*/absl/container/*",
    /* Rust */
    "/rustc/*", "/rust/deps/*", "*/rustlib/src/*", "/usr/src/rustc-*", "*library/alloc/src/*.rs",
    "*library/core/src/*.rs", "*library/std/src/*.rs", "*/hashbrown-*/src/*.rs",
};

static const char *const runtime_modules[] = {
    "libc.so*", "libc-2.*.so", "ld-linux*", "ld-2.*.so", "ld-musl-*", "libdl.so*", "libdl-2.*.so", "libpthread*.so*",
    "libnss_*", "libresolv*.so*", "libstdc++.so*", "libc++.so*", "libc++abi.so*", "libgcc_s.so*",
};

static const char *const startup_sources[] = {
    "*library/core/src/ops/function.rs", "*library/std/src/rt.rs", "*library/std/src/panic*.rs",
    "*library/std/src/sys*/backtrace.rs", "*/c++/*/bits/std_thread.h", "*/c++/*/bits/invoke.h",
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

static bool match_any(const char *const *patterns, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (pattern_match(patterns[i], text))
            return true;
    return false;
}

bool names_is_wrapper(const char *short_name)
{
    return match_any(wrappers, COUNT_OF(wrappers), short_name);
}

bool names_is_wrapper_module(const char *path)
{
    return pattern_match("libstdc++.so*", names_base(path)) ||
           pattern_match("libc++.so*", names_base(path));
}

bool names_is_runtime_module(const char *path)
{
    return match_any(runtime_modules, COUNT_OF(runtime_modules), names_base(path));
}

bool names_is_startup(const char *short_name)
{
    return match_any(startups, COUNT_OF(startups), short_name);
}

bool names_is_library_source(const char *path)
{
    return match_any(library_sources, COUNT_OF(library_sources), path);
}

bool names_is_startup_source(const char *path)
{
    return match_any(startup_sources, COUNT_OF(startup_sources), path);
}
