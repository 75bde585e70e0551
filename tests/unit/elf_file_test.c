#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/containers.h"
#include "symbolizer/debuginfo.h"
#include "symbolizer/elf_file.h"
#include "symbolizer/ranges.h"
#include "tests/unit/seeded.h"

struct image {
    char *bytes;
    size_t size;
    uint64_t bias;
    const char *path;
};

static int copy_libc(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    if (!strstr(module->dlpi_name, "/libc.so"))
        return 0;
    struct image *image = context;
    *image = (struct image){.bias = module->dlpi_addr, .path = module->dlpi_name};
    AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY);
    for (const Elf64_Phdr *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        if (at->p_type != PT_LOAD)
            continue;
        image->size = at->p_offset + at->p_filesz;
        image->bytes = xrealloc(image->bytes, image->size);
        assert_int_equal(pread(memory, image->bytes + at->p_offset, at->p_filesz,
                               (off_t)(image->bias + at->p_vaddr)),
                         at->p_filesz);
    }
    return 1;
}

static uint64_t address_of(struct elf_file *file, const char *name)
{
    const struct elf_function *functions;
    for (size_t i = elf_file_functions(file, &functions); i-- > 0;)
        if (strcmp(functions[i].name, name) == 0)
            return functions[i].address;
    return 0;
}

static void an_image_from_memory_agrees_with_its_file(void **state)
{
    (void)state;
    struct image image = {0};
    assert_true(dl_iterate_phdr(copy_libc, &image));
    AUTO_CLOSE int fd = open(image.path, O_RDONLY);
    struct elf_file *file = elf_file_open(fd);
    struct elf_file *loaded = elf_file_from_image(image.bytes, image.size, image.bias);
    assert_string_equal(elf_file_build_id(loaded), elf_file_build_id(file));

    const struct elf_function *functions;
    assert_int_equal(elf_file_functions(loaded, &functions), elf_file_functions(file, &functions));
    uint64_t address = address_of(loaded, "__libc_malloc");
    assert_int_equal(image.bias + address, (uintptr_t)dlsym(RTLD_DEFAULT, "__libc_malloc"));
    assert_string_equal(elf_file_function_at(loaded, address + 1)->name, "malloc");
    assert_string_equal(elf_file_function_at(file, address_of(file, "fopen64"))->name, "fopen");
    assert_null(elf_file_function_at(file, 1));
    elf_file_free(loaded);
    elf_file_free(file);
}

/* Returns a descriptor of a copy of a small program, and sets `*bytes` to a view of it. */
static int copy_program(char **bytes, size_t *size)
{
    AUTO_FREE char *path = xformat("%s/named", getenv("TARGETS") ?: "build/targets");
    AUTO_CLOSE int original = open(path, O_RDONLY);
    struct stat status;
    assert_int_equal(fstat(original, &status), 0);
    *size = (size_t)status.st_size;
    int fd = memfd_create("program", 0);
    assert_int_equal(ftruncate(fd, status.st_size), 0);
    *bytes = mmap(NULL, *size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_int_equal(read(original, *bytes, *size), *size);
    return fd;
}

static void a_file_that_is_truncated_later_has_no_names(void **state)
{
    (void)state;
    char *bytes;
    size_t size;
    AUTO_CLOSE int fd = copy_program(&bytes, &size);
    munmap(bytes, size);
    struct elf_file *file = elf_file_open(fd);
    assert_non_null(file);
    assert_int_equal(ftruncate(fd, 0), 0);
    assert_int_equal(address_of(file, "main"), 0);
    assert_null(elf_file_open(fd));
    elf_file_free(file);
}

static void a_string_table_with_no_end_is_not_read(void **state)
{
    (void)state;
    char *bytes;
    size_t size;
    AUTO_CLOSE int fd = copy_program(&bytes, &size);
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(bytes + header->e_shoff);
    const char *names = bytes + sections[header->e_shstrndx].sh_offset;
    for (const Elf64_Shdr *at = sections; at < sections + header->e_shnum; at++)
        if (strcmp(names + at->sh_name, ".debug_str") == 0)
            bytes[at->sh_offset + at->sh_size - 1] = 'x';

    struct elf_file *file = elf_file_open(fd);
    struct debuginfo *info = debuginfo_new(&(struct debuginfo_source){.fd = fd, .root_fd = -1});
    const struct source_frame *frames;
    assert_int_equal(debuginfo_lookup(info, address_of(file, "main"), &frames), 1);
    assert_string_equal(frames[0].function, "main");
    assert_null(frames[0].file);
    debuginfo_free(info);
    elf_file_free(file);
    munmap(bytes, size);
}

static void damaged_files_always_give_a_last_frame(void **state)
{
    (void)state;
    uint64_t seed = 6;
    for (int round = 0; round < 1500; round++) {
        char *bytes;
        size_t size;
        AUTO_CLOSE int fd = copy_program(&bytes, &size);
        seeded_damage(&seed, bytes, size, 60);
        struct debuginfo_source source = {
            .fd = round % 4 ? fd : -1, .image = bytes, .image_size = size, .root_fd = -1};
        struct debuginfo *info = debuginfo_new(&source);
        for (uint64_t address = 0x1000; address < 0x1300; address += 7) {
            const struct source_frame *frames;
            size_t count = debuginfo_lookup(info, address, &frames);
            assert_false(frames[count - 1].inlined);
        }
        debuginfo_free(info);
        munmap(bytes, size);
    }
}

static void ranges_find_every_holder_nearest_first(void **state)
{
    (void)state;
    uint64_t seed = 7;
    struct range *ranges = NULL;
    for (size_t i = 0; i < 200; i++) {
        uint64_t start = seeded_below(&seed, 5000);
        ranges_add(&ranges, start, start + seeded_below(&seed, i % 20 ? 30 : 900), i);
    }
    ranges_sort(ranges);
    for (uint64_t address = 0; address < 6000; address++) {
        size_t holders = 0;
        FOR_EACH (range, ranges)
            holders += range->start <= address && address < range->end;
        uint64_t nearest = address;
        for (const struct range *at = NULL; (at = ranges_find(ranges, address, at)); holders--) {
            assert_true(at->start <= nearest && address < at->end);
            nearest = at->start;
        }
        assert_int_equal(holders, 0);
    }
    arrfree(ranges);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_from_memory_agrees_with_its_file),
        cmocka_unit_test(a_file_that_is_truncated_later_has_no_names),
        cmocka_unit_test(a_string_table_with_no_end_is_not_read),
        cmocka_unit_test(damaged_files_always_give_a_last_frame),
        cmocka_unit_test(ranges_find_every_holder_nearest_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
