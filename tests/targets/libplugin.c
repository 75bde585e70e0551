/* A library to preload or dlopen. Built with other flags, it has other code at the same places. */
#include "tests/targets/target.h"

#ifndef PLUGIN_SITE
#define PLUGIN_SITE first_plugin_site
#define PLUGIN_FRAME 16
#endif

__attribute__((constructor)) static FRAME void plugin_constructor(void)
{
    keep(malloc(55));
}

static FRAME void PLUGIN_SITE(size_t size)
{
    char room[PLUGIN_FRAME];
    keep(room);
    keep(malloc(size));
}

FRAME void plugin_work(size_t size)
{
    PLUGIN_SITE(size);
}
