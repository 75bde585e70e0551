/* The options of any scan, which `scan`, a recording and `watch` all take. */
#pragma once

#include "cli/option.h"

/* They fill a struct scan_options. */
extern const struct command_option scanning_options[];
