/*
 * The words for a scan's groups and holders. None is escaped yet, and the caller frees each text.
 */
#pragma once

#include "db/describe/describe.h"
#include "db/scan.h"

/* Such as "1 block" or "1,200 blocks". */
struct place_text scan_words_count(uint64_t count);

/* Such as "1.0 KiB in 3 blocks". */
struct place_text scan_words_amount(struct scan_amount amount);

/* Such as "12 blocks of Session, 48 B each", and ", in cycles" if they are. */
char *scan_words_group(const struct scan_group *group);

/* Such as "probably from open_session  auth.c:88". */
char *scan_words_origin(const struct frame *site, bool inferred);

/* Its address and size, and its first bytes if the scan stored them. */
char *scan_words_sample(const struct scan_sample *sample);

/* The holders from `from` (0 for the root) down to `to`, with a middle left out to fit `width`. */
char *scan_words_path(const struct scan_result *result, uint32_t from, uint32_t to, size_t width);
