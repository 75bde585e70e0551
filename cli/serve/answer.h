/* The bodies that the HTTP server sends, made from the files that are being recorded. */
#pragma once

#include "cli/serve/question.h"
#include "tracer/watch/watch.h"

/* Writes a whole answer, as question.h describes it, and closes `fd`. */
void answer_write(const struct question *question, const struct watch *watch, int fd);
