/*
 * What the views of leaks and of scans share: lines under a heading, some of which open to show
 * more. Such a view reads the trace for itself, and its state begins with a `struct entries`.
 */
#pragma once

#include "tui/views/view.h"

#define NO_ENTRY INT64_MIN

struct entry_line {
    int64_t key;   /* of the entry that the line is, or is part of; or NO_ENTRY */
    uint32_t link; /* whose frame it shows, or 0 */
    bool is_first; /* of its entry */
};

/* Starts as all zeros. */
struct entries {
    struct pager pager;
    struct entry_line *lines; /* an stb_ds array, beside the pager's */
    struct profile *profile;  /* that the links are of; NULL if loading has failed */
    struct {
        int64_t key;
        bool value;
    } * open;
    uint64_t generation; /* of the model when it was loaded */
    int width;           /* that the lines were made for; 0 if they are to be made again */
    int64_t wanted_key;  /* if `is_wanted`, the entry to put the cursor on when they are */
    bool is_wanted;
};

/* Sets `*profile` even if it fails later. After a failure the view's own data must be as it was. */
typedef bool entries_loader(struct browser *browser, void *state, struct profile **profile,
                            struct error *error);

/* Loads if the model has changed, and lists if anything has. The cursor stays on its entry. */
void entries_prepare(struct browser *browser, void *state, entries_loader *load,
                     void (*list)(struct browser *browser, void *state));
void entries_free(struct entries *entries);

/* These take their text, which is from malloc. The first returns whether the entry is open. */
bool entries_add(struct entries *entries, int64_t key, enum style style, char *text, uint32_t link);
void entries_add_detail(struct entries *entries, char *text);
void entries_add_text(struct entries *entries, enum style style, char *text);

/* Details of the latest entry: a line for each frame, or one for the nearest callers. */
void entries_add_stack(struct entries *entries, uint32_t link);
void entries_add_callers(struct entries *entries, uint32_t link);

/* The profile's caveats, and other text that is wrapped. */
void entries_add_notes(struct entries *entries, int width);
void entries_add_wrapped(struct entries *entries, enum style style, const char *text, int width,
                         int hanging);

bool entries_is_open(struct entries *entries, int64_t key);
void entries_set_open(struct entries *entries, int64_t key, bool open);

/* The key of the entry under the cursor, or NO_ENTRY. */
int64_t entries_selected(const struct entries *entries);
void entries_select(struct entries *entries, int64_t key);

struct pager *entries_pager(void *state);
bool entries_act(struct browser *browser, void *state, enum action action);
const struct frame *entries_frame(struct browser *browser, void *state);

#define ENTRIES_OPERATIONS .pager = entries_pager, .act = entries_act, .frame = entries_frame
