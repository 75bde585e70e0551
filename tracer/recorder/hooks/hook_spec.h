/* The syntax of --hook. */
#pragma once

#include "common/error.h"
#include "tracer/protocol/options.h"

/* Adds to `*hooks`, or to the one there that has the same name. */
bool hook_spec_parse(const char *text, struct custom_hook **hooks, struct error *error);
void hook_spec_free(struct custom_hook *hooks);
