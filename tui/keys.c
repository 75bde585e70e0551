#include "tui/keys.h"

#include <stdio.h>

#include "common/memory.h"
#include "tui/terminal.h"

static const struct binding bindings[ACTIONS] = {
    [ACTION_UP] = {{SPECIAL(KEY_UP), 'k'}, "up; the mouse wheel and clicks work too"},
    [ACTION_DOWN] = {{SPECIAL(KEY_DOWN), 'j'}, "down"},
    [ACTION_LEFT] = {{SPECIAL(KEY_LEFT), 'h'}, "collapse, or go left"},
    [ACTION_RIGHT] = {{SPECIAL(KEY_RIGHT), 'l'}, "expand, or go right"},
    [ACTION_PAGE_UP] = {{SPECIAL(KEY_PPAGE), CONTROL('b'), CONTROL('u')}, "a page back"},
    [ACTION_PAGE_DOWN] = {{SPECIAL(KEY_NPAGE), CONTROL('f'), CONTROL('d')}, "a page on"},
    [ACTION_HOME] = {{SPECIAL(KEY_HOME), 'g'}, "to the start"},
    [ACTION_END] = {{SPECIAL(KEY_END), 'G'}, "to the end"},
    [ACTION_ENTER] = {{'\r'}, "details; zoom a flame; show the timeline's choice"},
    [ACTION_TOGGLE] = {{' '}, "expand or collapse; start a range on the timeline"},
    [ACTION_BACK] = {{ESCAPE, SPECIAL(KEY_BACKSPACE)},
                     "go back; zoom out; Esc cancels what is slow"},
    [ACTION_SEARCH] = {{'/'}, "search, also in collapsed branches"},
    [ACTION_NEXT] = {{'n'}, "next match"},
    [ACTION_PREVIOUS] = {{'N'}, "previous match"},

    [ACTION_TREE] = {{'1'}, "call tree"},
    [ACTION_SITES] = {{'2'}, "top sites"},
    [ACTION_TIMELINE] = {{'3'}, "timeline"},
    [ACTION_FLAME] = {{'4'}, "flame graph"},
    [ACTION_SQL] = {{'5', ':'}, "SQL prompt"},
    [ACTION_SUMMARY] = {{'6'}, "summary, and how complete the trace is"},
    [ACTION_LEAKS] = {{'7'}, "leaks: what was not freed, and whether it still grows"},
    [ACTION_HOLDERS] = {{'8'}, "a scan's holders, from the roots down"},
    [ACTION_LOST] = {{'9'}, "a scan's lost blocks"},
    [ACTION_MEMORY] = {{'0'}, "where a scan found the resident memory"},
    [ACTION_NEXT_VIEW] = {{'\t'}, "next view"},
    [ACTION_PREVIOUS_VIEW] = {{SPECIAL(KEY_BTAB)}, "previous view"},
    [ACTION_DETAILS] = {{'d'}, "details: stack, source, sizes, lifetimes, frees, blocks"},
    [ACTION_EDIT] = {{'e'}, "open $EDITOR at the selected line"},

    [ACTION_SORT] = {{'s', '>'}, "sort by the next column, or by first allocation"},
    [ACTION_SORT_BACK] = {{'S', '<'}, "sort by the previous column"},
    [ACTION_INVERT] = {{'b'}, "bottom-up or top-down"},
    [ACTION_GROUP] = {{'o'}, "group by function, line, file or module"},
    [ACTION_HEAVIEST] = {{'*'}, "follow the heaviest path from here"},
    [ACTION_CHAINS] = {{'z'}, "fold or unfold start-up frames and single-child chains"},
    [ACTION_NAMES] = {{'L'}, "whole or short names"},
    [ACTION_WRAPPERS] = {{'w'}, "show or fold allocator wrappers"},
    [ACTION_SKIP] = {{'x'}, "fold a function into its callers, as a wrapper"},

    [ACTION_FUNCTION] = {{'f'}, "only stacks through a function"},
    [ACTION_PROCESS] = {{'p'}, "choose a process"},
    [ACTION_THREAD] = {{'t'}, "choose a thread"},
    [ACTION_KIND] = {{'K'}, "next kind: heap, mmap or custom"},
    [ACTION_PEAK] = {{'P'}, "show what was live at the peak"},
    [ACTION_MARK] = {{'m'}, "mark now and show growth since; again to unmark"},
    [ACTION_CLEAR] = {{'c'}, "clear the filters and the mark"},

    [ACTION_HELP] = {{'?', SPECIAL(KEY_F(1))}, "this help"},
    [ACTION_REDRAW] = {{CONTROL('l')}, "paint the screen again"},
    [ACTION_SUSPEND] = {{CONTROL('z')}, "suspend"},
    [ACTION_QUIT] = {{'q'}, "quit; from details, help or a list, go back"},
    [ACTION_EXIT] = {{'Q', CONTROL('c')}, "quit from anywhere"},
};

const struct binding *keys_binding(enum action action)
{
    return &bindings[action];
}

const char *keys_section(enum action action)
{
    static const char *const sections[ACTIONS] = {
        [ACTION_UP] = "Moving",        [ACTION_TREE] = "Views", [ACTION_SORT] = "Arranging",
        [ACTION_FUNCTION] = "Filters", [ACTION_HELP] = "Other",
    };
    return sections[action];
}

enum action keys_action(int key)
{
    for (enum action action = 0; key != NO_KEY && action < ACTIONS; action++)
        for (int i = 0; i < KEYS_PER_ACTION; i++)
            if (bindings[action].keys[i] == key)
                return action;
    return ACTION_NONE;
}

struct units_text keys_name(int key)
{
    static const struct {
        int key;
        struct units_text name;
    } names[] = {
        {SPECIAL(KEY_UP), {"Up"}},
        {SPECIAL(KEY_DOWN), {"Down"}},
        {SPECIAL(KEY_LEFT), {"Left"}},
        {SPECIAL(KEY_RIGHT), {"Right"}},
        {SPECIAL(KEY_PPAGE), {"PgUp"}},
        {SPECIAL(KEY_NPAGE), {"PgDn"}},
        {SPECIAL(KEY_HOME), {"Home"}},
        {SPECIAL(KEY_END), {"End"}},
        {SPECIAL(KEY_BACKSPACE), {"Backspace"}},
        {SPECIAL(KEY_BTAB), {"Shift-Tab"}},
        {SPECIAL(KEY_F(1)), {"F1"}},
        {'\r', {"Enter"}},
        {'\t', {"Tab"}},
        {' ', {"Space"}},
        {ESCAPE, {"Esc"}},
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].key == key)
            return names[i].name;
    struct units_text name;
    snprintf(name.text, sizeof name.text, key < ' ' ? "^%c" : "%c", key < ' ' ? key + '@' : key);
    return name;
}
