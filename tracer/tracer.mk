# The probe runs inside the target, so it ignores CFLAGS: no libc, sanitizer or vector register.
PROBE_FLAGS := -O2 -g -fPIE -fvisibility=hidden -ffreestanding -fno-stack-protector -fno-jump-tables \
	-fcf-protection=none -fno-asynchronous-unwind-tables -mgeneral-regs-only -U_FORTIFY_SOURCE
OBJCOPY ?= objcopy

PROBE_SOURCES := tracer/arch/x86_64/probe.S $(wildcard tracer/probe/*.c)
PROBE_OBJECTS := $(patsubst %,$(BUILD)/probe/%.o,$(basename $(PROBE_SOURCES)))

define compile_for_probe
@mkdir -p $(@D)
$(call brief,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(PROBE_FLAGS) -MMD -MP -MT '$$(BUILD)/probe/$*.o' -c -o $@ $<
endef

$(BUILD)/probe/%.o: %.c
	$(compile_for_probe)

$(BUILD)/probe/%.o: %.S
	$(compile_for_probe)

$(BUILD)/probe.bin: $(PROBE_OBJECTS) tracer/probe/probe.ld
	$(call brief,LINK) $(CC) -nostdlib -static -Wl,--build-id=none,-e,0 -T $(filter %.ld,$^) \
		-o $(BUILD)/probe.elf $(PROBE_OBJECTS)
	$(quiet)$(OBJCOPY) -O binary -j .text $(BUILD)/probe.elf $@

GUARD_SOURCES := tracer/arch/x86_64/guard_entry.S tracer/probe/guard/guard.c
GUARD_OBJECTS := $(patsubst %,$(BUILD)/probe/%.o,$(basename $(GUARD_SOURCES)))

# It must fit in a page.
$(GUARD_OBJECTS): PROBE_FLAGS += -Os

$(BUILD)/guard.bin: $(GUARD_OBJECTS) tracer/probe/probe.ld
	$(call brief,LINK) $(CC) -nostdlib -static -Wl,--build-id=none,-e,0 -T $(filter %.ld,$^) \
		-o $(BUILD)/guard.elf $(GUARD_OBJECTS)
	$(quiet)$(OBJCOPY) -O binary -j .text $(BUILD)/guard.elf $@

-include $(PROBE_OBJECTS:.o=.d) $(GUARD_OBJECTS:.o=.d)

# The other assembly files are data of the holder's, which it copies into targets.
$(BUILD)/%.o: %.S
	@mkdir -p $(@D)
	$(call brief,AS) $(CC) $(LANGUAGE) -MMD -MP -MT '$$(BUILD)/$*.o' -c -o $@ $<

$(BUILD)/tracer/holder/fast/core.o: $(BUILD)/probe.bin
$(BUILD)/tracer/holder/fast/core.o: FILE_FLAGS := -Wa,-I$(BUILD)
$(BUILD)/tracer/holder/guard.o: $(BUILD)/guard.bin
$(BUILD)/tracer/holder/guard.o: FILE_FLAGS := -Wa,-I$(BUILD)
