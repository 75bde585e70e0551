/* What the block rows of a node say, as pages of text. */
#pragma once

#include "db/analysis/inspect.h"
#include "tui/widgets/pager.h"

enum block_page { PAGE_SIZES, PAGE_LIFETIMES, PAGE_FREERS, PAGE_BLOCKS, BLOCK_PAGES };

/* Adds the page's lines. On PAGE_FREERS, a line for each of `freers` follows one heading. */
void block_pages_add(struct pager *pager, enum block_page page, const struct profile *profile,
                     const struct inspection *inspection);
