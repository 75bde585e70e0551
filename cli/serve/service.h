/* The watcher's side of --listen: it keeps the HTTP server running, and answers its questions. */
#pragma once

#include "cli/serve/endpoint.h"
#include "tracer/watch/watch.h"

/* `token_file` may be NULL. `endpoint` must outlive it. Returns NULL on failure. */
struct service *service_start(struct endpoint *endpoint, const char *token_file,
                              struct error *error);

/* Readable when there is a question; or -1. */
int service_descriptor(const struct service *service);

/* Never waits. Also call it when a child has ended. */
void service_step(struct service *service, const struct watch *watch);

void service_stop(struct service *service);
