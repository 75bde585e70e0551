#include "tracer/scan/image/core_notes.h"

#include <elf.h>
#include <string.h>
#include <sys/procfs.h>

#include "common/containers.h"
#include "tracer/arch/arch.h"

static bool add_thread(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct elf_prstatus status;
    if (size < sizeof status)
        return false;
    memcpy(&status, bytes, sizeof status);
    struct image_thread thread = {.tid = status.pr_pid};
    memcpy(&thread.registers, status.pr_reg, sizeof thread.registers);
    arrput(notes->image->threads, thread);
    return true;
}

/* These notes follow their thread's, and the larger has all that the smaller has. */
static void add_vector_state(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct image_thread *thread = notes->image->threads ? &arrlast(notes->image->threads) : NULL;
    if (!thread || size <= thread->vector_state_size)
        return;
    thread->vector_state = memcpy(xrealloc(thread->vector_state, size), bytes, size);
    thread->vector_state_size = size;
}

static bool add_process(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct elf_prpsinfo info;
    if (size < sizeof info)
        return false;
    memcpy(&info, bytes, sizeof info);
    notes->image->pid = info.pr_pid;
    memcpy(notes->name, info.pr_fname, sizeof notes->name - 1);
    char *command = notes->command;
    memcpy(command, info.pr_psargs, sizeof info.pr_psargs);
    for (size_t length = strlen(command); length && command[length - 1] == ' ';)
        command[--length] = 0;
    return true;
}

/* The kernel puts the random bytes of the auxiliary vector on the first stack. */
static void find_stack(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    Elf64_auxv_t entry;
    for (size_t at = 0; size - at >= sizeof entry; at += sizeof entry) {
        memcpy(&entry, bytes + at, sizeof entry);
        if (entry.a_type == AT_RANDOM)
            notes->stack_address = entry.a_un.a_val;
    }
}

static bool add_files(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    struct {
        uint64_t count, offset_unit;
    } header;
    struct {
        uint64_t start, end, offset;
    } entry;
    if (size < sizeof header)
        return false;
    memcpy(&header, bytes, sizeof header);
    if (header.count > (size - sizeof header) / sizeof entry)
        return false;
    size_t name = sizeof header + header.count * sizeof entry;
    for (uint64_t i = 0; i < header.count; i++) {
        memcpy(&entry, bytes + sizeof header + i * sizeof entry, sizeof entry);
        const uint8_t *end = memchr(bytes + name, 0, size - name);
        if (!end || entry.start % IMAGE_PAGE || entry.end % IMAGE_PAGE ||
            entry.end > CPU_ADDRESS_LIMIT)
            return false;
        ranges_add(&notes->files, entry.start, entry.end, arrlenu(notes->file_names));
        struct core_file file = {
            .offset = entry.offset * header.offset_unit,
            .path = xstrdup((const char *)bytes + name),
        };
        arrput(notes->file_names, file);
        name = (size_t)(end + 1 - bytes);
    }
    return true;
}

static bool add_note(struct core_notes *notes, uint32_t type, const uint8_t *bytes, size_t size)
{
    switch (type) {
    case NT_PRSTATUS:
        return add_thread(notes, bytes, size);
    case NT_PRPSINFO:
        return add_process(notes, bytes, size);
    case NT_FILE:
        return add_files(notes, bytes, size);
    case NT_AUXV:
        find_stack(notes, bytes, size);
        return true;
    case NT_PRFPREG:
    case NT_X86_XSTATE:
        add_vector_state(notes, bytes, size);
        return true;
    default:
        return true;
    }
}

static bool is_owner(const uint8_t *name, size_t size, const char *owner)
{
    return size == strlen(owner) + 1 && memcmp(name, owner, size) == 0;
}

bool core_notes_parse(struct core_notes *notes, const uint8_t *bytes, size_t size)
{
    Elf64_Nhdr header;
    for (size_t at = 0; at + sizeof header <= size;) {
        memcpy(&header, bytes + at, sizeof header);
        size_t name = at + sizeof header, body = name + ((size_t)header.n_namesz + 3) / 4 * 4;
        if (body + header.n_descsz > size)
            return false;
        if ((is_owner(bytes + name, header.n_namesz, "CORE") ||
             is_owner(bytes + name, header.n_namesz, "LINUX")) &&
            !add_note(notes, header.n_type, bytes + body, header.n_descsz))
            return false;
        at = body + ((size_t)header.n_descsz + 3) / 4 * 4;
    }
    return true;
}

void core_notes_finish(struct core_notes *notes)
{
    ranges_sort(notes->files);
    struct image_thread *threads = notes->image->threads;
    FOR_EACH (thread, threads) {
        if (thread->tid != notes->image->pid)
            continue;
        /* A core has the name of no other thread. */
        struct image_thread main_thread = *thread;
        memcpy(main_thread.name, notes->name, sizeof main_thread.name);
        *thread = threads[0];
        threads[0] = main_thread;
        return;
    }
}

void core_notes_destroy(struct core_notes *notes)
{
    FOR_EACH (file, notes->file_names)
        free(file->path);
    arrfree(notes->file_names);
    arrfree(notes->files);
}

bool core_notes_is_shared_memory(const char *path)
{
    static const char *const prefixes[] = {"/dev/zero (deleted)", "/dev/shm/", "/SYSV", "/memfd:"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}
