/*
 * Damages the heaps of real processes, on each allocator, and their core files. The analysis must
 * end, and give a result that adds up. FIRST_SEED in the environment chooses other damage.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/containers.h"
#include "tests/unit/seeded.h"
#include "tracer/scan/analysis.h"
#include "tracer/scan/image/core.h"

enum { MOST_DAMAGE = 24, SECONDS_FOR_ONE = 120 };

static char directory[] = "/tmp/alloctrace-damage.XXXXXX";

static uint64_t first_seed(void)
{
    const char *text = getenv("FIRST_SEED");
    return text ? strtoull(text, NULL, 10) : 1;
}

static uint64_t rounds(void)
{
    return getenv("STRESS") ? 10000 : 100;
}

/* Returns the path of a core of `heaps SCENARIO`, for the caller to free. */
static char *make_core(const char *library, const char *scenario)
{
    AUTO_FREE char *command =
        xformat("cd %s && rm -f ./* && mkfifo in out && exec 3<>in && "
                "{ LD_PRELOAD=%s \"$TARGETS/traceable\" \"$TARGETS/heaps\" %s <in >out & } && "
                "grep -q waiting out && gcore $! >log 2>&1; mv core.$! core; kill $!",
                directory, library, scenario);
    assert_int_equal(system(command), 0);
    return xformat("%s/core", directory);
}

/* Returns whether the result is complete. */
static bool check_analysis(const struct image *image)
{
    struct scan_result result;
    struct error error;
    alarm(SECONDS_FOR_ONE);
    if (!scan_analyse(image, &(struct scan_request){.contents = true}, &result, &error))
        return false;
    uint64_t parts = 0, walked = 0, held = 0;
    for (int part = 0; part < SCAN_PARTS; part++)
        parts += result.memory[part];
    FOR_EACH (allocator, result.allocators)
        walked += allocator->count;
    FOR_EACH (holder, result.holders)
        held += holder->parent ? 0 : holder->bytes;
    assert_int_equal(parts, result.rss_bytes);
    assert_int_equal(walked, scan_amount_in_use(&result).count);
    assert_int_equal(held, scan_amount_of(&result, SCAN_REACHABLE).bytes);
    assert_int_equal(result.complete, !result.doubts);
    bool complete = result.complete;
    scan_result_destroy(&result);
    return complete;
}

/* The words that are not 0, in an array for each mapping so that small ones get their share. */
static uint64_t ***find_words(const struct image *image)
{
    uint64_t ***by_mapping = NULL;
    FOR_EACH (mapping, image->mappings) {
        uint64_t **words = NULL;
        struct image_span span = {.end = mapping->start};
        while (mapping->writable && image_next_span(image, mapping->end, &span))
            for (uint64_t i = 0; i < (span.end - span.start) / 8; i++)
                if (span.words[i])
                    arrput(words, (uint64_t *)&span.words[i]);
        if (words)
            arrput(by_mapping, words);
    }
    return by_mapping;
}

static uint64_t damaged(uint64_t *seed, uint64_t word, uint64_t other)
{
    switch (seeded_below(seed, 8)) {
    case 0:
        return 0;
    case 1:
        return UINT64_MAX - seeded_below(seed, 64);
    case 2:
        return seeded_below(seed, UINT64_MAX) >> seeded_below(seed, 64);
    case 3:
        return word + 16 * seeded_below(seed, 9) - 64;
    case 4:
    case 5:
        return word ^ (uint64_t)1 << seeded_below(seed, 64);
    default:
        return other;
    }
}

/* Debian 13 has no mimalloc 2, and LD_PRELOAD would ignore that. */
static bool is_installed(const char *library)
{
    AUTO_FREE char *path = xformat("/usr/lib/x86_64-linux-gnu/%s", library);
    return access(path, F_OK) == 0;
}

static void damaged_heaps_give_sound_results(void **library)
{
    if (!is_installed(*library))
        skip();
    AUTO_FREE char *path = make_core(*library, "small_census");
    struct image image;
    struct core_process process;
    struct error error;
    assert_true(core_open(path, NULL, &image, &process, &error));
    assert_true(check_analysis(&image));
    uint64_t ***by_mapping = find_words(&image), noticed = 0;
    __typeof__(image.open_file) open_file = image.open_file;
    for (uint64_t round = 0; by_mapping && round < rounds(); round++) {
        uint64_t seed = first_seed() + round, *places[MOST_DAMAGE], before[MOST_DAMAGE];
        uint64_t **words = by_mapping[seeded_below(&seed, arrlenu(by_mapping))];
        size_t count = 1 + seeded_below(&seed, MOST_DAMAGE);
        for (size_t i = 0; i < count; i++) {
            places[i] = words[seeded_below(&seed, arrlenu(words))];
            before[i] = *places[i];
            *places[i] = damaged(&seed, before[i], *words[seeded_below(&seed, arrlenu(words))]);
        }
        /* Reading symbols would take most of the time. */
        image.open_file = round % 16 ? NULL : open_file;
        noticed += !check_analysis(&image);
        while (count-- > 0)
            *places[count] = before[count];
    }
    assert_true(noticed > 0);
    FOR_EACH (words, by_mapping)
        arrfree(*words);
    arrfree(by_mapping);
    image_destroy(&image);
}

static bool try_core(const char *path)
{
    struct image image;
    struct core_process process;
    struct error error;
    alarm(SECONDS_FOR_ONE);
    if (!core_open(path, NULL, &image, &process, &error)) {
        assert_non_null(strstr(error.message, "cannot read the core"));
        return false;
    }
    check_analysis(&image);
    image_destroy(&image);
    return true;
}

static void damaged_cores_are_read_or_refused(void **state)
{
    (void)state;
    AUTO_FREE char *path = make_core("", "overrun");
    AUTO_CLOSE int fd = open(path, O_RDWR);
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr notes;
    } start;
    assert_int_equal(pread(fd, &start, sizeof start, 0), sizeof start);
    assert_int_equal(start.notes.p_type, PT_NOTE);
    uint64_t refused = 0;
    for (uint64_t round = 0; round < rounds(); round++) {
        char before[256], after[sizeof before];
        uint64_t seed = first_seed() + round;
        uint64_t offset = round % 2 ? seeded_below(&seed, start.header.e_phnum) * sizeof start.notes
                                    : start.notes.p_offset +
                                          seeded_below(&seed, start.notes.p_filesz - sizeof before);
        assert_int_equal(pread(fd, before, sizeof before, (off_t)offset), sizeof before);
        seeded_damage(&seed, memcpy(after, before, sizeof after), sizeof after, 8);
        assert_int_equal(pwrite(fd, after, sizeof after, (off_t)offset), sizeof after);
        refused += !try_core(path);
        assert_int_equal(pwrite(fd, before, sizeof before, (off_t)offset), sizeof before);
    }
    assert_in_range(refused, 1, rounds() - 1);
    for (off_t size = (off_t)start.notes.p_offset + 100; size > 0; size /= 2) {
        assert_int_equal(ftruncate(fd, size), 0);
        assert_false(try_core(path));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        {"glibc", damaged_heaps_give_sound_results, .initial_state = ""},
        {"jemalloc", damaged_heaps_give_sound_results, .initial_state = "libjemalloc.so.2"},
        {"tcmalloc", damaged_heaps_give_sound_results, .initial_state = "libtcmalloc_minimal.so.4"},
        {"mimalloc", damaged_heaps_give_sound_results, .initial_state = "libmimalloc.so.2"},
        cmocka_unit_test(damaged_cores_are_read_or_refused),
    };
    if (!mkdtemp(directory))
        return 1;
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    AUTO_FREE char *command = xformat("rm -r %s", directory);
    return system(command) != 0 || failed;
}
