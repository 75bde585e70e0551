# Builds build/alloctrace; V=1 shows each command. Tests and benchmarks are in tests/tests.mk.

VERSION := 1.0.0
BUILD ?= build
CFLAGS ?= -O2 -g
MAKEFLAGS += -j$(shell nproc) --no-print-directory

WARNINGS := -Wall -Wextra -Wconversion -Wshadow $(WERROR)
# From version 18, clang's -Wconversion applies C++'s rules to enums, whose constants in C are ints.
WARNINGS += -Wno-enum-float-conversion -Wno-enum-enum-conversion
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DALLOCTRACE_VERSION='"$(VERSION)"' -I. -I$(BUILD)
LIBRARIES := -lunwind-ptrace -lunwind-generic -lunwind -ldw -lelf -lsqlite3 -lncursesw -ltinfo \
	-lcapstone -liberty -lprotobuf-c -levent_extra -levent_core -lz -llzma -lzstd -lm -pthread

# Begins a recipe's command: prints a short line for the file being made, or with V=1 the command.
ifeq ($(V)$(findstring s,$(firstword -$(MAKEFLAGS))),)
brief = @printf '  %-7s %s\n' $1 '$(patsubst $(BUILD)/%,%,$@)';
quiet = @
endif

FOLDERS := cli tui tracer symbolizer db common
SOURCES := $(filter-out tracer/probe/% cli/package/%,$(shell find $(FOLDERS) -name '*.c' | sort))
ASSEMBLY := $(filter-out %/probe.S %/guard_entry.S,$(wildcard tracer/arch/x86_64/*.S))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(ASSEMBLY:%.S=$(BUILD)/%.o)

.PHONY: all clean
all: $(BUILD)/alloctrace

-include $(wildcard $(addsuffix /*.mk,$(FOLDERS) tests))

$(BUILD)/alloctrace: $(OBJECTS)
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(call brief,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(FILE_FLAGS) -MMD -MP \
		-MT '$$(BUILD)/$*.o' -c -o $@ $<

# stb_ds shifts into the sign bit when it hashes.
$(BUILD)/common/containers.o: FILE_FLAGS := -fno-sanitize=shift
$(BUILD)/db/schema.o: db/schema.sql
# Link-time optimization would part an embedded file from the code that names it.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l EMBED_FILE $(SOURCES))): FILE_FLAGS += -fno-lto

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
