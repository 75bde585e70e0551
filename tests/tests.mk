# Dependencies, tests, lint, benchmarks and the demo.
#
#   make check    everything that must pass before a change lands
#   make test     the tests against this build alone; narrow it with ONLY='NAME...' ENGINES=fast
#   make lint     format, static analysis, manual pages and include rules
#   make stress   the recording tests with all their rounds, and the soaks and guests in tests/stress
#   make bench    speed and size against their required figures

TARGETS ?= $(BUILD)/targets
TARGET_FLAGS := -O2 -g -pthread -fno-builtin -D_GNU_SOURCE -I. -Wall -Wextra $(WERROR)
RUSTC ?= rustc

# tests/targets/NAME.{c,cc,rs} becomes the program NAME, and libNAME.c the library libNAME.so.
TARGET_NAMES := $(basename $(notdir $(wildcard $(addprefix tests/targets/*.,c cc rs))))
TARGET_FILES := $(addprefix $(TARGETS)/,$(patsubst lib%,lib%.so,$(TARGET_NAMES)))
TARGET_HEADERS := $(wildcard tests/targets/*.h)
BENCH_PROGRAMS := $(patsubst tests/bench/%.c,$(TARGETS)/%,$(wildcard tests/bench/*.c))
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(filter-out %_test.c,$(wildcard tests/unit/*.c)))
STRESS_SUITES := $(basename $(notdir $(wildcard tests/stress/*.bats)))
TEST_ENVIRONMENT = ALLOCTRACE=$(abspath $(BUILD)/alloctrace) TARGETS=$(abspath $(TARGETS))

.PHONY: deps check test test-programs targets lint stress bench demo

# Nothing can be compiled until the packages are there.
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
$(filter-out deps,$(MAKECMDGOALS)): | deps
endif

deps:
	@tests/deps.sh $(filter-out deps,$(MAKECMDGOALS))

check:
	@BUILD=$(BUILD) tests/check.sh

targets: $(TARGET_FILES) $(BENCH_PROGRAMS)

test-programs: all $(UNIT_TESTS) targets

test: test-programs
	@$(TEST_ENVIRONMENT) tests/run.sh $(BUILD) $(ONLY)

stress: test-programs
	@$(TEST_ENVIRONMENT) STRESS=1 tests/run.sh $(BUILD) $(or $(ONLY),'record_*' $(STRESS_SUITES))

lint: $(BUILD)/alloctrace
	@tests/lint.sh $(LANGUAGE)

bench: $(BUILD)/alloctrace targets
	@$(TEST_ENVIRONMENT) tests/bench/all.sh $(ONLY)

demo: $(BUILD)/alloctrace $(TARGETS)/demo
	$(BUILD)/alloctrace --scan --force -o $(BUILD)/demo.db -- $(TARGETS)/demo

$(UNIT_TESTS): %: %.o $(UNIT_SUPPORT) $(filter-out $(BUILD)/cli/main.o,$(OBJECTS))
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) -lcmocka

# Targets ignore CC and CFLAGS: a sanitizer would replace the allocator that they are there to call.
$(TARGETS)/%: tests/targets/%.c $(TARGET_HEADERS) | $(TARGETS)
	$(call brief,CC) gcc $(TARGET_FLAGS) -o $@ $< -lm

$(TARGETS)/%.so: tests/targets/%.c $(TARGET_HEADERS) | $(TARGETS)
	$(call brief,CC) gcc $(TARGET_FLAGS) -shared -fPIC -o $@ $<

$(TARGETS)/%: tests/targets/%.cc $(TARGET_HEADERS) | $(TARGETS)
	$(call brief,CXX) g++ -std=gnu++17 $(TARGET_FLAGS) -o $@ $<

$(TARGETS)/%: tests/targets/%.rs | $(TARGETS)
	$(call brief,RUSTC) MAKEFLAGS= $(RUSTC) --edition 2021 -g -C opt-level=1 -o $@ $<

$(TARGETS)/%: tests/bench/%.c $(TARGET_HEADERS) | $(TARGETS)
	$(call brief,CC) gcc -O2 -g -pthread -D_GNU_SOURCE -I. -o $@ $<

# A unit test damages this one at seeded offsets, which must not depend on the checkout's path.
$(TARGETS)/named: TARGET_FLAGS += -fdebug-prefix-map=$(CURDIR)=.

$(TARGETS):
	@mkdir -p $@

-include $(UNIT_TESTS:=.d) $(UNIT_SUPPORT:.o=.d)
