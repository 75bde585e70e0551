#!/usr/bin/env bats
# The soak in soak.py. SOAK_ATTACHES and SOAK_SEED change its length and its choices.

load ../e2e/recording

@test "ten thousand attaches, a thousand of them ended by kills, harm no target" {
    need_to_attach_to_any_process
    python3 -B "$BATS_TEST_DIRNAME/soak.py" "$ALLOCTRACE" "$TARGETS" "${SOAK_ATTACHES:-10000}" \
        "${SOAK_SEED:-1}" >soak.log 3>&- || fail "$(<soak.log)"
    sed 's/^/# /' soak.log >&3
}
