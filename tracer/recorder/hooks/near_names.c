#include "tracer/recorder/hooks/near_names.h"

#include <ctype.h>
#include <string.h>

#include "common/memory.h"

char *near_names_last_word(const char *name)
{
    const char *end = strchrnul(name, '('), *start = end;
    while (start > name && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    return xformat("%.*s", (int)(end - start), start);
}

enum { LONGEST_COMPARED = 64 };

/* How many letters must be added, dropped or changed, whatever their case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t row[LONGEST_COMPARED + 1], length = strnlen(b, LONGEST_COMPARED);
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t changed = diagonal + (strncasecmp(a, b + j - 1, 1) != 0);
            size_t shifted = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = changed < shifted ? changed : shifted;
        }
    }
    return row[length];
}

void near_names_find(struct elf_file *file, const char *name, struct near_name nearest[NEAR_NAMES])
{
    const struct elf_function *functions;
    size_t count = elf_file_functions(file, &functions), most = strlen(name) / 3 + 1;
    AUTO_FREE char *last_word = near_names_last_word(name);
    for (size_t i = 0; i < count; i++) {
        struct near_name candidate = {functions[i].name, most + 1};
        if (strlen(candidate.name) <= strlen(name) + most)
            candidate.distance = edit_distance(candidate.name, name);
        if (candidate.distance > most && !(*last_word && strcasestr(candidate.name, last_word)))
            continue;
        for (int place = 0; place < NEAR_NAMES && candidate.name; place++) {
            struct near_name old = nearest[place];
            if (old.name && strcmp(old.name, candidate.name) == 0)
                break;
            if (!old.name || candidate.distance < old.distance) {
                nearest[place] = candidate;
                candidate = old;
            }
        }
    }
}
