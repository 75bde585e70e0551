#include "tracer/arch/stub.h"

#include <assert.h>
#include <string.h>

/* The stub's scratch registers, which the ABI lets a call through the PLT change as well. */
enum { R10 = 10, R11 = 11, SLOW_PATH = PROBE_SITE_SIZE };

_Static_assert(sizeof(struct probe_lane) == 64 && sizeof(struct hook) == 8,
               "the stubs count on it");

#define PUT(stub, ...) put(stub, (const uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))

static void put(struct stub *stub, const void *bytes, size_t size)
{
    memcpy(stub->bytes + stub->size, bytes, size);
    stub->size += size;
}

static void put_number(struct stub *stub, int64_t number)
{
    put(stub, &(int32_t){(int32_t)number}, 4);
}

/* Ends an instruction with the distance to another place in the stub. */
static void put_distance(struct stub *stub, size_t offset)
{
    put_number(stub, (int64_t)offset - (int64_t)(stub->size + 4));
}

/* The opcode, and the byte that names register `first` and an argument's register. */
static void put_with_argument(struct stub *stub, const char *opcode, unsigned first,
                              unsigned number)
{
    unsigned second = (uint8_t[]){7, 6, 2, 1, 8, 9}[number - 1];
    PUT(stub, (uint8_t)(0x4c | second >> 3));
    put(stub, opcode, strlen(opcode));
    PUT(stub, (uint8_t)(0xc0 | (first & 7) << 3 | (second & 7)));
}

static void put_to_slow_path(struct stub *stub, uint8_t condition)
{
    PUT(stub, 0x0f, 0x80 | condition);
    put_distance(stub, SLOW_PATH);
}

enum { NOT_EQUAL = 5, BELOW_OR_EQUAL = 6 };

/* A function that is not exported may have callers that count on every register. */
static void put_save(struct stub *stub, struct hook hook, bool restore)
{
    uint8_t move = restore ? 0x8b : 0x89;
    if (hook.kind == KIND_CUSTOM)
        PUT(stub, 0x4c, move, 0x54, 0x24, 0xf8, 0x4c, move, 0x5c, 0x24,
            0xf0); /* -8 and -16(%rsp) */
}

static void put_enabled_test(struct stub *stub, struct hook hook)
{
    PUT(stub, 0x4c, 0x8b, 0x1d); /* mov state(%rip), %r11 */
    put_distance(stub, offsetof(struct probe_site, state));
    PUT(stub, 0x41, 0x80, 0x3b, 0); /* cmpb $0, (%r11) */
    put_save(stub, hook, true);
    put_to_slow_path(stub, NOT_EQUAL);
}

/* As channel_filter. */
static void put_filter_test(struct stub *stub, struct hook hook)
{
    put_with_argument(stub, "\x8b", R11, hook.free_arg); /* mov block, %r11 */
    PUT(stub, 0x49, 0xc1, 0xeb, CHANNEL_FILTER_SHIFT);   /* shr $SHIFT, %r11 */
    PUT(stub, 0x45, 0x0f, 0xb7, 0xdb);                   /* movzwl %r11w, %r11d */
    PUT(stub, 0x4c, 0x03, 0x1d);                         /* add filter(%rip), %r11 */
    put_distance(stub, offsetof(struct probe_site, filter));
    PUT(stub, 0x41, 0x80, 0x3b, 0); /* cmpb $0, (%r11) */
    put_save(stub, hook, true);
    put_to_slow_path(stub, NOT_EQUAL);
}

static void put_last_call(struct stub *stub, struct hook hook)
{
    enum {
        SP = offsetof(struct probe_lane, last_call.sp),
        RETURN = offsetof(struct probe_lane, last_call.return_address),
        HOOK = offsetof(struct probe_lane, last_hook),
        OLD_BLOCK = offsetof(struct probe_lane, last_old_block),
    };
    if (hook.free_arg) {
        put_with_argument(stub, "\x8b", R10, hook.free_arg); /* mov block, %r10 */
        PUT(stub, 0x4d, 0x89, 0x53, OLD_BLOCK);              /* mov %r10, last_old_block(%r11) */
    }
    PUT(stub, 0x49, 0x89, 0x63, SP);     /* mov %rsp, sp(%r11) */
    PUT(stub, 0x4c, 0x8b, 0x14, 0x24);   /* mov (%rsp), %r10 */
    PUT(stub, 0x4d, 0x39, 0x53, RETURN); /* cmp %r10, return_address(%r11) */
    PUT(stub, 0x4d, 0x89, 0x53, RETURN); /* mov %r10, return_address(%r11) */
    PUT(stub, 0x4c, 0x8b, 0x15);         /* mov hook(%rip), %r10 */
    put_distance(stub, offsetof(struct probe_site, hook));
    PUT(stub, 0x4d, 0x0f, 0x44, 0x53, HOOK); /* cmove last_hook(%r11), %r10 */
    PUT(stub, 0x4d, 0x89, 0x53, HOOK);       /* mov %r10, last_hook(%r11) */
}

/* As sample_lane and sample_step. */
static void put_sampling_step(struct stub *stub, struct hook hook)
{
    PUT(stub, 0x49, 0x89, 0xe3);                   /* mov %rsp, %r11 */
    PUT(stub, 0x49, 0xc1, 0xeb, PROBE_LANE_SHIFT); /* shr $SHIFT, %r11 */
    PUT(stub, 0x45, 0x69, 0xdb);                   /* imul $FACTOR, %r11d, %r11d */
    put_number(stub, PROBE_LANE_FACTOR);
    PUT(stub, 0x41, 0x81, 0xe3); /* and $MASK, %r11d */
    put_number(stub, (PROBE_LANES - 1) * sizeof(struct probe_lane));
    PUT(stub, 0x4c, 0x03, 0x1d); /* add lanes(%rip), %r11 */
    put_distance(stub, offsetof(struct probe_site, lanes));
    put_with_argument(stub, "\x8b", R10, hook.size_arg); /* mov size, %r10 */
    if (hook.count_arg)
        put_with_argument(stub, "\x0f\xaf", R10, hook.count_arg); /* imul count, %r10 */
    if (hook.flags & HOOK_NARROW)
        PUT(stub, 0x45, 0x89, 0xd2); /* mov %r10d, %r10d */
    PUT(stub, 0x4d, 0x39, 0x13);     /* cmp %r10, gap(%r11) */
    if (hook.kind == KIND_CUSTOM)
        PUT(stub, 0x77, 16); /* ja past the next two */
    put_save(stub, hook, true);
    put_to_slow_path(stub, BELOW_OR_EQUAL);

    if (hook.flags & HOOK_LEAF) /* movq $0, return_address(%r11) */
        PUT(stub, 0x49, 0xc7, 0x43, offsetof(struct probe_lane, last_call.return_address), 0, 0, 0,
            0);
    else
        PUT(stub, 0x4d, 0x89, 0x53, offsetof(struct probe_lane, last_size)); /* mov %r10, there */
    PUT(stub, 0x49, 0xf7, 0xd2, 0x4d, 0x01, 0x13); /* not %r10; add %r10, gap(%r11) */
    if (!(hook.flags & HOOK_LEAF))
        put_last_call(stub, hook);
    put_save(stub, hook, true);
}

struct stub stub_make(struct probe_site site, uint64_t address)
{
    struct stub stub = {.size = SLOW_PATH};
    int64_t frame = site.landing.frame_size - 8;
    PUT(&stub, 0x48, 0x8d, 0xa4, 0x24); /* lea -frame(%rsp), %rsp */
    put_number(&stub, -frame);
    PUT(&stub, 0xff, 0x15); /* call *enter(%rip) */
    put_distance(&stub, offsetof(struct probe_site, enter));
    PUT(&stub, 0x74, 6, 0xff, 0x25); /* jz past it; jmp *landing(%rip) */
    put_distance(&stub, offsetof(struct probe_site, landing.address));
    assert(stub.size == STUB_PASS);
    PUT(&stub, 0x48, 0x8d, 0xa4, 0x24); /* lea frame(%rsp), %rsp */
    put_number(&stub, frame);
    PUT(&stub, 0xff, 0x25); /* jmp *original(%rip) */
    put_distance(&stub, offsetof(struct probe_site, original));

    struct hook hook = site.hook;
    stub.size = stub.entry = (stub.size + 63) / 64 * 64;
    put_save(&stub, hook, false);
    if (!site.sampled || hook.flags & HOOK_COPIES_STRING) {
        put_enabled_test(&stub, hook);
    } else {
        if (hook.free_arg)
            put_filter_test(&stub, hook);
        if (hook_allocates(hook))
            put_sampling_step(&stub, hook);
    }
    site.original = address + stub.size;
    memcpy(stub.bytes, &site, sizeof site);
    return stub;
}
