#!/usr/bin/env bats
# Cgroup limits, the freezer, Yama and proc_mem.force_override, in a guest on Debian's kernel. The
# cases are in guest_init.sh. GUEST_KERNEL names a kernel of 6.12 or later; without it one is fetched.

load ../e2e/recording

fetch_kernel() {
    local package
    package=$(apt-cache search --names-only '^linux-image-[0-9].*-cloud-amd64$' | cut -d' ' -f1 | sort -V | tail -n 1)
    apt-get download -qq "$package" 2>/dev/null
    dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz
}

setup_file() {
    local library
    cd "$BATS_FILE_TMPDIR" || return
    if [[ ${GUEST_KERNEL-} ]]; then cp "$GUEST_KERNEL" vmlinuz; else fetch_kernel; fi
    mkdir -p root/{bin,proc,sys,dev,tmp,etc}
    cp "$ALLOCTRACE" "$TARGETS/hoarder" "$(command -v busybox)" root/bin
    cp "$(command -v setpriv)" root/bin/as-user
    # glibc loads libgcc_s when a thread exits.
    for library in $(ldd root/bin/* 2>/dev/null | grep -o ' /[^ ]*\|/lib64/[^ ]*') "$SYSTEM_LIBRARIES/libgcc_s.so.1"; do
        install -D "$library" "root$library"
    done
    install "$BATS_TEST_DIRNAME/guest_init.sh" root/init
    (cd root && find . | cpio --quiet -o -H newc -R 0:0 >../initrd)
}

# Usage: in_guest CASE [KERNEL-PARAMETER]
in_guest() {
    timeout "$PATIENCE" qemu-system-x86_64 -accel tcg -cpu max -m 1024 -nic none -nographic -no-reboot \
        -kernel "$BATS_FILE_TMPDIR/vmlinuz" -initrd "$BATS_FILE_TMPDIR/initrd" \
        -append "console=ttyS0 quiet panic=-1 ${2-} -- $1" </dev/null >console 2>&1 3>&- || true
    grep -q '^the case has passed' console || fail "$(tail -n 60 console)"
}

@test "a target 4 MiB below its cgroup's limit survives every mode, and a scan" {
    in_guest near_limit
}

@test "a target outlives the kill of alloctrace's whole cgroup" {
    in_guest cgroup_kill
}

@test "a frozen target is named as such, and thaws unharmed" {
    in_guest frozen
}

@test "Yama's refusals name it, and a launch works where it may" {
    in_guest yama
}

@test "with force_override=ptrace, code is restored after the main thread has ended" {
    in_guest leaderless proc_mem.force_override=ptrace
}

@test "with force_override=never, a recording works or is refused, and harms nothing" {
    in_guest no_override proc_mem.force_override=never
}

@test "watch scans near the limit of a cgroup, and names the OOM killer" {
    in_guest out_of_memory
}
