/*
 * Turns a profile with scans into one of their holders, so that call trees, differences and exports
 * take a holder tree as they take stacks. A frame is a holder, and its caller is its parent:
 *
 *     sessions                    [lost]
 *       Session (list)              blocks from lose_request     each site is a group of the scan
 *         +0x8 text                   text
 */
#pragma once

#include "db/read/profile.h"

void holder_sites_replace(struct profile *profile);

/* Renames the holders of two such profiles so that those of one match those of the other. */
void holder_sites_match_names(struct profile *old, struct profile *new);
