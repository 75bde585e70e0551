# The probe runs inside the target, so it ignores CFLAGS: no libc, sanitizer or vector register.
PROBE_FLAGS := -O2 -fPIE -fvisibility=hidden -ffreestanding -fno-stack-protector -fno-jump-tables \
	-fcf-protection=none -fno-asynchronous-unwind-tables -mgeneral-regs-only -U_FORTIFY_SOURCE
OBJCOPY ?= objcopy

$(BUILD)/probe.bin: tracer/arch/x86_64/probe.S tracer/probe/probe.c tracer/probe/probe.ld \
		$(wildcard $(addprefix tracer/,arch/*.h protocol/*.h capture/*.h probe/*.h))
	@mkdir -p $(@D)
	$(call brief,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(PROBE_FLAGS) -nostdlib -static -Wl,--build-id=none,-e,0 \
		-T $(filter %.ld,$^) -o $(BUILD)/probe.elf $(filter %.S %.c,$^)
	$(quiet)$(OBJCOPY) -O binary -j .text $(BUILD)/probe.elf $@

$(BUILD)/tracer/holder/fast/core.o: $(BUILD)/probe.bin
$(BUILD)/tracer/holder/fast/core.o: FILE_FLAGS := -Wa,-I$(BUILD)
