/* The offsets that stubs and the ways into the probe depend on. protocol/probe.h asserts each. */
#pragma once

/* In the probe's code, which starts with a word for the magic number. */
#define PROBE_CODE_LANDING 8
#define PROBE_CODE_ENTER 16

/* In a struct probe_frame. */
#define PROBE_FRAME_ORIGINAL 112
#define PROBE_FRAME_CPU 128
#define PROBE_FRAME_SIZE 264

/* In a struct probe_site, with which a stub begins. */
#define PROBE_SITE_STATE 0
#define PROBE_SITE_ENTER 8
#define PROBE_SITE_ORIGINAL 16
#define PROBE_SITE_LANES 24
#define PROBE_SITE_FILTER 32
#define PROBE_SITE_HOOK 40
#define PROBE_SITE_LANDING 48
#define PROBE_SITE_SIZE 96

/* In a stub: the return address of its call of the probe, and the code that closes its frame. */
#define STUB_RETURN (PROBE_SITE_SIZE + 14)
#define STUB_PASS (STUB_RETURN + 8)

/* In a struct probe_lane. */
#define PROBE_LANE_GAP 0
#define PROBE_LANE_SP 8
#define PROBE_LANE_RETURN_ADDRESS 16
#define PROBE_LANE_HOOK 24
#define PROBE_LANE_ASKED_SIZE 32
#define PROBE_LANE_OLD_BLOCK 40
#define PROBE_LANE_SIZE 64

/*
 * A stub finds its lane from the stack pointer, which is quicker than finding its thread. Each
 * 16 KiB of stack has a lane, and no thread's stack is smaller.
 */
#define PROBE_LANES 4096
#define PROBE_LANE_SHIFT 14
#define PROBE_LANE_FACTOR 0x61c88647

/* Neighbouring blocks share a counter of the filter, so that it takes little cache. */
#define PROBE_FILTER_SHIFT 9
#define PROBE_FILTER_SIZE 0x100000
