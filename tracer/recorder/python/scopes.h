/* Before 3.11 a code object has only its bare name, so the rest is taken from its source. */
#pragma once

/*
 * The qualified name, such as "Cache.put", of the code called `name` that begins at `first_line` of
 * `source`. If the source has no such code there, it is `name` itself. The caller frees it.
 */
char *scopes_qualify(const char *source, int first_line, const char *name);
