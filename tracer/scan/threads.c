#include "tracer/scan/threads.h"

#include <stddef.h>
#include <string.h>
#include <ucontext.h>

#include "common/containers.h"
#include "tracer/arch/arch.h"

enum {
    TLS_SURPLUS = 4096, /* what the loader keeps for libraries that are opened later */
    /* glibc's struct pthread. */
    PTHREAD_SELF = 0x10,
    PTHREAD_LIST = 0x2c0,
    PTHREAD_TID = 0x2d0,
    PTHREAD_SIZE = 0x940,
    MOST_ENDED_THREADS = 4096,
};

struct search {
    const struct image *image;
    uint64_t tls_size;
    struct thread_area *areas;
    struct {
        uint64_t key;
    } * seen; /* thread pointers */
};

static bool is_descriptor(const struct image *image, uint64_t pointer)
{
    return pointer && image_word(image, pointer) == pointer &&
           image_word(image, pointer + PTHREAD_SELF) == pointer;
}

/* The descriptor has the start and size of the memory that it lies at the top of. */
static void find_stack_block(const struct image *image, struct thread_area *area)
{
    for (uint64_t at = area->pointer + PTHREAD_TID; at < area->pointer + PTHREAD_SIZE; at += 8) {
        uint64_t start = image_word(image, at), size = image_word(image, at + 8);
        if (start && start < area->tls_start && size < CPU_ADDRESS_LIMIT && start + size > at &&
            start + size - area->pointer < 4 * CPU_PAGE && image_covers(image, start, size)) {
            area->stack_start = area->live_start = start;
            area->stack_end = area->tls_start;
            area->tls_end = start + size;
            return;
        }
    }
}

static struct thread_area area_at(const struct search *search, uint64_t pointer)
{
    struct thread_area area = {0};
    const struct image_mapping *mapping = image_find(search->image, pointer);
    if (!mapping || pointer % 8 || pointer <= search->tls_size)
        return area;
    area.pointer = pointer;
    area.tls_start = (pointer - search->tls_size) & ~(uint64_t)7;
    /* musl's descriptor is small, and a static program's heap begins right after it. */
    bool is_glibc = is_descriptor(search->image, pointer);
    area.tls_end = pointer + (is_glibc ? PTHREAD_SIZE : 256);
    if (area.tls_end > mapping->end)
        area.tls_end = mapping->end;
    if (is_glibc)
        find_stack_block(search->image, &area);
    return area;
}

/* Whether the kernel saved a context here as it moved the thread up to a signal's stack. */
static bool is_signal_from_below(const struct image *image, const struct thread_area *area,
                                 uint64_t address)
{
    uint64_t sp = area->thread->registers.rsp;
    uint64_t start = image_word(image, address + offsetof(ucontext_t, uc_stack.ss_sp));
    if (start < area->stack_start || start > sp)
        return false;
    uint64_t size = image_word(image, address + offsetof(ucontext_t, uc_stack.ss_size));
    uint64_t saved = address + offsetof(ucontext_t, uc_mcontext.gregs);
    uint64_t old_sp = image_word(image, saved + REG_RSP * 8);
    return size > address - start && size <= area->stack_end - start &&
           old_sp >= area->stack_start && old_sp < start &&
           (uint16_t)image_word(image, saved + REG_CSGSFS * 8) == area->thread->registers.cs;
}

/* Whether this is glibc's __start_context, to which the function of a makecontext returns. */
static bool is_context_start(const struct image *image, uint64_t address)
{
    static const char endbr64[] = "\xf3\x0f\x1e\xfa";
    static const char *const beginnings[] = {
        "\x48\x89\xdc\x48\x8b\x3c\x24", /* mov %rbx,%rsp; mov (%rsp),%rdi */
        "\x48\x89\xdc\x5f",             /* mov %rbx,%rsp; pop %rdi */
    };
    const struct image_mapping *mapping = address % 16 ? NULL : image_find(image, address);
    char code[16];
    if (!mapping || !mapping->executable || !image_read(image, address, code, sizeof code))
        return false;
    size_t skipped = memcmp(code, endbr64, strlen(endbr64)) == 0 ? strlen(endbr64) : 0;
    for (size_t i = 0; i < COUNT_OF(beginnings); i++)
        if (memcmp(code + skipped, beginnings[i], strlen(beginnings[i])) == 0)
            return true;
    return false;
}

/*
 * A signal's or a coroutine's stack may be a local array, with suspended frames below it. This
 * searches for the base of such a stack, since unwinding would stop at code that has no tables.
 */
static bool runs_on_local_array(const struct image *image, const struct thread_area *area)
{
    struct image_span span = {.end = area->thread->registers.rsp};
    while (image_next_span(image, area->stack_end, &span))
        for (uint64_t at = span.start; at < span.end; at += 8)
            /* A return address lies just below a multiple of 16, and a signal's context at one. */
            if (at % 16 ? is_context_start(image, span.words[(at - span.start) / 8])
                        : is_signal_from_below(image, area, at))
                return true;
    return false;
}

static void add_live_thread(struct search *search, const struct image_thread *thread)
{
    struct thread_area area = area_at(search, thread->registers.fs_base);
    area.thread = thread;
    uint64_t sp = thread->registers.rsp;
    const struct image_mapping *mapping = image_find(search->image, sp);
    if (!area.stack_end && mapping && strcmp(mapping->path, "[stack]") == 0) {
        area.stack_start = area.live_start = mapping->start;
        area.stack_end = mapping->end;
    } else if (!area.stack_end && mapping && sp < area.tls_start && area.pointer < mapping->end &&
               mapping->end - area.pointer < CPU_PAGE) {
        /* Other memory may have merged with the start of this mapping, so all of it stays a root.
         */
        area.stack_start = area.live_start = cpu_page_down(sp - THREAD_RED_ZONE);
        area.stack_end = area.tls_start;
    }
    /* A thread on a signal's or a coroutine's stack may need all of its own. */
    if (sp >= area.stack_start + THREAD_RED_ZONE && sp < area.stack_end &&
        !runs_on_local_array(search->image, &area))
        area.live_start = (sp - THREAD_RED_ZONE) & ~(uint64_t)7;
    arrput(search->areas, area);
    hmputs(search->seen, (__typeof__(*search->seen)){area.pointer});
}

/* libc's globals have the heads of the lists that every descriptor is on. */
static void follow_descriptors(void *context, uint64_t address, uint64_t link)
{
    struct search *search = context;
    if (link % 64 || image_word(search->image, link + 8) != address)
        return;
    for (size_t left = arrlenu(search->image->threads) + MOST_ENDED_THREADS;
         left > 0 && is_descriptor(search->image, link - PTHREAD_LIST);
         left--, link = image_word(search->image, link)) {
        uint64_t pointer = link - PTHREAD_LIST;
        if ((int32_t)image_word(search->image, pointer + PTHREAD_TID) > 0 ||
            hmgeti(search->seen, pointer) >= 0)
            continue;
        hmputs(search->seen, (__typeof__(*search->seen)){pointer});
        struct thread_area area = area_at(search, pointer);
        area.live_start = area.stack_end;
        if (area.stack_end)
            arrput(search->areas, area);
    }
}

struct thread_area *threads_find(const struct image *image, const struct scan_modules *modules)
{
    struct search search = {.image = image};
    FOR_EACH (module, modules->list)
        search.tls_size += module->tls_size;
    FOR_EACH (thread, image->threads)
        add_live_thread(&search, thread);
    scan_modules_each_word(modules, follow_descriptors, &search);
    hmfree(search.seen);
    return search.areas;
}

uint64_t threads_tls_search_start(const struct thread_area *area)
{
    return area->tls_start > TLS_SURPLUS ? area->tls_start - TLS_SURPLUS : area->tls_start;
}

void threads_registers(const struct image_thread *thread, uint64_t values[THREAD_REGISTERS])
{
    const struct user_regs_struct *r = &thread->registers;
    const uint64_t ordered[THREAD_REGISTERS] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                                r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                                r->r12, r->r13, r->r14, r->r15};
    memcpy(values, ordered, sizeof ordered);
}
