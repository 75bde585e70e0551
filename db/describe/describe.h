/* The words and numbers that the report and the browser share. None of it is escaped yet. */
#pragma once

#include "common/units.h"
#include "db/analysis/calltree.h"
#include "db/analysis/verdict.h"

/* The text after its sign, and after a ~ if it is an estimate. */
struct units_text describe_amount(bool estimated, const char *sign, struct units_text text);

/* Such as "1.5 MiB", "~1,200" or "+3.0 KiB", and "-" for what the profile cannot know. */
struct units_text describe_figure(const struct profile *profile, const struct figures *figures,
                                  enum metric metric);

/* The same in at most five characters, such as "1.5M", after any ~ and sign. */
struct units_text describe_figure_briefly(const struct profile *profile,
                                          const struct figures *figures, enum metric metric);

/* A size or a count in at most five characters. */
struct units_text describe_briefly(uint64_t amount, bool as_size);

/* Such as "42%" or "<1%"; only the whole is "100%". */
struct units_text describe_share(double share);

/* What a group of frames is called: by its function, its file or its module. */
const char *describe_name(const struct frame *frame, enum grouping grouping, bool whole);

struct place_text {
    char text[256];
};

/* Such as "demo.c:12", or else the module's name, or else nothing. */
struct place_text describe_frame_place(const struct frame *frame);

/*
 * The same, followed by + if the node stands for more lines, or by the offset if that stands in for
 * its line. Nothing for a file or a module.
 */
struct place_text describe_place(const struct call_node *node, enum grouping grouping);

#define GROUPING_CHOICES "function|line|file|module"

const char *describe_grouping(enum grouping grouping);
bool describe_parse_grouping(const char *text, enum grouping *grouping, struct error *error);

/* "finished", "recording" or "cut off". */
const char *describe_state(const struct summary *summary);

/* Such as "still growing". */
const char *describe_verdict(enum verdict verdict);

/* Such as "heap, thread 812, at 3.0 s", for a resolved filter. The caller frees it. */
char *describe_filter(const struct filter *filter);

/* A size and a count, after a ~ if the profile's are estimates. */
struct units_text describe_bytes(const struct profile *profile, int64_t bytes);
struct units_text describe_blocks(const struct profile *profile, int64_t blocks);

/* Such as "[812 nginx] ", or nothing if it is the only one. The caller frees it. */
char *describe_process(const struct summary *summary, const struct summary_process *process);

/* Such as "from load a.c:3 < main a.c:9", or NULL; with the link itself at most `frames`. */
char *describe_callers(const struct profile *profile, uint32_t link, int64_t frames);
