/*
 * The breakpoints on the system calls by which a program can block SIGTRAP or replace its handler.
 *
 * If the holder dies, every thread goes on with the breakpoints that there are at that moment. One
 * that passes such a call unseen dies at the next breakpoint. So these are the first to be put in
 * and the last to be taken out.
 *
 * Among themselves no order is safe for every program. Those of one page take one write, which a
 * kill cannot split. The pages go in from the highest down, and out from the lowest up, because in
 * glibc 2.36 a function that blocks signals lies above those that run until it unblocks them:
 *
 *     posix_spawn > pthread_sigmask > pthread_create > start_thread > sigaction
 *
 * The exception is clone3, which is called with signals blocked, and so counts as the lowest. What
 * stays at risk is a spawn after pthread_sigmask has blocked SIGTRAP, and pthread_sigmask after
 * sigaction has replaced the guard, as in a child of posix_spawn that was already under way. In
 * glibc 2.41 any spawn is at risk, since it blocks signals through a function that lies low.
 */
#pragma once

#include "tracer/holder/state.h"
#include "tracer/protocol/guard.h"

/* From the code that a breakpoint replaces. */
enum trap_kind signal_traps_kind(const uint8_t code[PATCH_MOST]);

bool signal_traps_include(const struct change *change);

/* Each takes an stb_ds array, which it sorts, and returns whether every write has succeeded. */
bool signal_traps_put_in(const struct space *space, struct change *traps);
bool signal_traps_take_out(const struct space *space, struct change *traps);
