/* Turns a scan into rows. */
#pragma once

#include "db/scan.h"
#include "db/write/writer.h"

/* The caller commits, so that a reader sees all of the scan or none. */
void scans_put(struct writer *writer, const struct scan *scan);
