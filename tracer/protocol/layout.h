/* The offsets that the probe's assembly code depends on. */
#pragma once

/* In the probe's code, which starts with a word for the magic number. */
#define PROBE_CODE_LANDING 8
#define PROBE_CODE_ENTER 16

#define PROBE_FRAME_ORIGINAL 112
#define PROBE_FRAME_CPU 128
#define PROBE_FRAME_SIZE 264

#define PROBE_SITE_SIZE 96
/* From the start of a stub's site to the return address of its call of the probe. */
#define PROBE_SITE_DISTANCE (PROBE_SITE_SIZE + 14)
