# `make help` lists the targets.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
BUILD ?= build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
PKG_CONFIG ?= pkg-config
BPF_CC ?= clang
BPFTOOL ?= $(shell PATH="$$PATH:/usr/sbin" command -v bpftool)
PYTHON ?= /usr/bin/python3

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wundef -Wwrite-strings -Wimplicit-fallthrough
LANGUAGE = -std=gnu17 -D_GNU_SOURCE -I. -isystem $(BUILD) -DSYSCONFDIR='"$(SYSCONFDIR)"'
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

DAEMON_LIBS = $(shell $(PKG_CONFIG) --libs libevent_core libsystemd libcjson libdeflate) -lm
CLIENT_LIBS = $(shell $(PKG_CONFIG) --libs smartcols libcjson) -lm

sources = $(filter-out %.bpf.c,$(wildcard $(1:=/*.c) $(1:=/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/%.o,$(call sources,$1))
SKELETONS = $(patsubst %.bpf.c,$(BUILD)/%.skel.h,$(wildcard daemon/kernel/*.bpf.c))
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
WORKLOADS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.DELETE_ON_ERROR:
.SECONDARY:

all: $(BUILD)/pmcmond $(BUILD)/pmcctl ## Build both programs

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Archives, so that a test links only what it uses.
$(BUILD)/shared.a: $(call objects,base proto)
$(BUILD)/daemon.a: $(filter-out %/main.o,$(call objects,daemon))
$(BUILD)/client.a: $(filter-out %/main.o,$(call objects,client))
$(BUILD)/%.a:
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/pmcmond: $(BUILD)/daemon/main.o $(BUILD)/daemon.a $(BUILD)/shared.a
	$(LINK) $(DAEMON_LIBS)

$(BUILD)/pmcctl: $(BUILD)/client/main.o $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) $(CLIENT_LIBS)

# Files that EMBED() builds in.
$(BUILD)/daemon/config/profiles.o: $(wildcard conf/profiles/*)
$(BUILD)/daemon/serve/interface.o: $(wildcard proto/*.varlink)

# Light skeletons load themselves, so the daemon needs no libbpf or libelf in memory.
BPF_LANGUAGE = -target bpf -I. -idirafter /usr/include/$(shell $(BPF_CC) -print-multiarch)
$(BUILD)/%.skel.h: %.bpf.c $(wildcard daemon/kernel/*.bpf.h)
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_LANGUAGE) -O2 -g -Wall -c -o $(@:.skel.h=.bpf.o) $<
	$(BPFTOOL) gen skeleton -L $(@:.skel.h=.bpf.o) name $(*F)_bpf >$@
$(call objects,daemon/kernel): | $(SKELETONS)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/daemon.a $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) $(DAEMON_LIBS) $(CLIENT_LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

$(BUILD)/tests/workloads/%: $(BUILD)/tests/workloads/%.o
	$(LINK) -no-pie

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/daemon.a $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) -fsanitize=fuzzer $(DAEMON_LIBS) $(CLIENT_LIBS)

# `make BUILD=DIR $(SANITIZED) TARGET` builds under ASan and UBSan, and FUZZED for libFuzzer.
SANITIZED = CFLAGS='$(SANITIZE)'
FUZZED = CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'

test-programs: all $(UNIT_TESTS) $(WORKLOADS)
fuzz-programs: $(FUZZERS)

C_FILES = $(shell find base client daemon proto tests -name '*.[ch]')

format: ## Lay out the C files
	clang-format -i $(C_FILES)

clean: ## Remove what was built
	$(RM) -r $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

.PHONY: all test-programs fuzz-programs format clean help

-include $(shell find $(BUILD)/base $(BUILD)/client $(BUILD)/daemon $(BUILD)/proto $(BUILD)/tests -name '*.d' 2>/dev/null)
