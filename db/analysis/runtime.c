#include "db/analysis/runtime.h"

#include "common/memory.h"
#include "common/pattern.h"
#include "db/read/names.h"

enum { STANDARD_STREAMS = 3, MANY = 256, STATIC_DEPTH = 4 };

/*
 * Most libraries have no symbols beyond those that they export, so each purpose is known by an
 * exported function. A program can leak through some of these too, as by opening files or starting
 * threads without end: then a stack has more live blocks than the library would keep.
 */
static const struct purpose {
    const char *function;
    int64_t most_blocks;
} purposes[] = {
    /* clang-format off */
    /* The buffers of stdin, stdout and stderr. */
    {"*_IO_file_doallocate", 2 * STANDARD_STREAMS}, {"*_IO_wfile_doallocate", STANDARD_STREAMS},
    {"std::ios_base::sync_with_stdio", 2 * STANDARD_STREAMS}, {"std::ios_base::Init::Init", MANY},
    /* The pool for exceptions when memory has run out. */
    {"_GLOBAL__sub_I_eh_alloc.cc", 1},
    /* Loaded libraries, and the thread-local storage of running and cached threads. */
    {"*dlopen", MANY}, {"*dlmopen", MANY}, {"*dlerror", 2}, {"*dlsym", 2},
    {"_dl_non_dynamic_init", MANY}, {"_dl_init_paths", MANY}, {"_dl_allocate_tls*", 64},
    {"__tls_get_addr*", 64},
    /* Locales, messages, character sets and time zones. */
    {"*setlocale", MANY}, {"*gettext", MANY}, {"*textdomain*", MANY}, {"*strerror*", 1},
    {"__gconv_find_transform", MANY}, {"__gconv_load_conf", 4 * MANY}, {"*tzset*", 8},
    {"__tz_convert", 8}, {"*localtime*", 8}, {"*gmtime*", 8}, {"*mktime", 8}, {"ctime*", 8},
    /* The name service's modules and its static results. */
    {"__nss_*", 32}, {"getpw*", 32}, {"getgr*", 32}, {"gethostby*", 32}, {"getservby*", 32},
    {"__res_*init", 8}, {"__resolv_context_get*", 8},
    /* The environment, the lists of handlers, and the unwinder. */
    {"*setenv", 16}, {"putenv", 16}, {"__add_to_environ", 16}, {"__cxa_atexit", MANY},
    {"__new_exitfn", MANY}, {"__register_atfork", 1}, {"*backtrace", MANY},
    {"__libc_unwind_link_get", MANY}, {"*pthread_exit", MANY}, {"*pthread_cancel", MANY},
    /* clang-format on */
};

static bool is_kept_by(const struct frame *frame, int64_t blocks)
{
    for (size_t i = 0; frame->function && i < COUNT_OF(purposes); i++)
        if (blocks <= purposes[i].most_blocks &&
            pattern_match(purposes[i].function, frame->short_name))
            return true;
    return false;
}

/*
 * Only the frames from the allocator up to the program's first count: a callback is the program's.
 */
bool runtime_keeps(const struct profile *profile, const struct site *site)
{
    int64_t blocks = site->figures.live_count;
    bool from_loader = false;
    uint32_t link = site->unfolded_link;
    if (blocks <= 0 || profile->filter.kind != KIND_HEAP)
        return false;
    for (int depth = 0; link; link = profile->links[link].caller, depth++) {
        const struct frame *frame = profile_frame(profile, link);
        bool in_library = frame->module && names_is_runtime_module(frame->module);
        /* A static program has the libraries in itself, where only a reserved name shows them. */
        bool reserved =
            depth < STATIC_DEPTH && frame->function && (*frame->function == '_' || frame->inlined);
        if (!in_library && !reserved)
            return false;
        if ((in_library || *frame->function == '_') && is_kept_by(frame, blocks))
            return true;
        from_loader = in_library && pattern_match("ld-*", names_base(frame->module));
    }
    /* The dynamic linker ran a library's own initialiser, before any code of the program. */
    return from_loader && blocks <= MANY;
}
