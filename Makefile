# `make help` lists the targets.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
ZSHDIR ?= $(PREFIX)/share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
BUILD ?= build
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
LDFLAGS ?= -Wl,-z,relro,-z,now
PKG_CONFIG ?= pkg-config
BPF_CC ?= clang
# One version, which Debian 12 and 13 both have, since each lays out and warns in its own way.
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19
PYTHON ?= /usr/bin/python3

WARNINGS = -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wvla \
	-Wundef -Wwrite-strings -Wimplicit-fallthrough -Werror=implicit-function-declaration
LANGUAGE = -std=gnu17 -fno-math-errno -D_GNU_SOURCE -I. -DSYSCONFDIR='"$(SYSCONFDIR)"' \
	-DBPF_BUILD='"$(BUILD)/daemon/kernel"'
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--as-needed -o $@ $^
SANITIZE = -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer

DAEMON_LIBS = $(shell $(PKG_CONFIG) --libs libevent_core libcap libcjson libdeflate) -lm
CLIENT_LIBS = $(shell $(PKG_CONFIG) --libs libcjson) -liberty -lm

SUBMAKE = $(MAKE) --no-print-directory -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
PYTEST = $(PYTHON) -B -m pytest -q

sources = $(filter-out %.bpf.c,$(wildcard $(1:=/*.c) $(1:=/*/*.c) $(1:=/*/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/%.o,$(call sources,$1))
BPF_OBJECTS = $(patsubst %.c,$(BUILD)/%.o,$(wildcard daemon/kernel/*.bpf.c))
UNIT_TESTS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
WORKLOADS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))
FUZZERS = $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.DELETE_ON_ERROR:
.SECONDARY:
ifneq ($(filter deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

all: $(BUILD)/pmcmond $(BUILD)/pmcctl ## Build both programs

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Archives, so that a test links only what it uses.
$(BUILD)/shared.a: $(call objects,base proto)
$(BUILD)/daemon.a: $(filter-out %/main.o,$(call objects,daemon))
$(BUILD)/client.a: $(filter-out %/main.o,$(call objects,client perfstream))
$(BUILD)/%.a:
	$(RM) $@ && $(AR) rcs $@ $^

$(BUILD)/pmcmond: $(BUILD)/daemon/main.o $(BUILD)/daemon.a $(BUILD)/shared.a
	$(LINK) $(DAEMON_LIBS)

$(BUILD)/pmcctl: $(BUILD)/client/main.o $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) $(CLIENT_LIBS)

# Files that EMBED() builds in.
$(BUILD)/daemon/config/profiles.o: $(wildcard conf/profiles/*)
$(BUILD)/daemon/helper/loader.o: $(BPF_OBJECTS)
$(BUILD)/client/report/page.o: client/report/page.css
$(BUILD)/client/sampling/flame_graph.o: client/sampling/flame_graph.js
$(BUILD)/tests/unit/config.o: conf/pmcmond.conf
$(BUILD)/daemon/serve/varlink/interface.o: $(wildcard proto/*.varlink)

# The default instruction set of clang 20 has atomic operations that Linux 5.10 lacks.
BPF_LANGUAGE = -target bpf -mcpu=v2 -I. -idirafter /usr/include/$(shell gcc -print-multiarch)
$(BUILD)/daemon/kernel/notes.bpf.o $(BUILD)/daemon/kernel/notes.bpf.tidy: BPF_LANGUAGE += -mcpu=v3
$(BUILD)/daemon/kernel/notes.bpf.o: daemon/kernel/attribution.bpf.c
$(BUILD)/%.bpf.o: %.bpf.c $(wildcard daemon/kernel/*.bpf.h)
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_LANGUAGE) -O2 -g -fdebug-compilation-dir=. -Wall -c -o $@ $<

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/daemon.a $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) $(DAEMON_LIBS) $(CLIENT_LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

$(BUILD)/tests/store/stream: %: %.o $(BUILD)/daemon.a $(BUILD)/shared.a
	$(LINK) $(DAEMON_LIBS)

SIM_TESTS = $(addprefix $(BUILD)/tests/sim/,chaos registers scheduling staged_store)
TESTBED = $(BUILD)/tests/sim/testbed.o
# The simulated kernel comes first on the line, so the real one stays in its archive.
SIMULATED = $(filter-out $(SIM_TESTS:=.o) $(TESTBED),$(call objects,tests/sim)) \
	$(BUILD)/daemon.a $(BUILD)/shared.a
INTERCEPTED = -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=getrlimit,--wrap=setmntent
$(BUILD)/tests/pmcmond-sim: $(BUILD)/daemon/main.o $(SIMULATED)
	$(LINK) $(INTERCEPTED) $(DAEMON_LIBS)

$(SIM_TESTS): %: %.o $(TESTBED) $(SIMULATED)
	$(LINK) $(INTERCEPTED) $(DAEMON_LIBS) $(shell $(PKG_CONFIG) --libs cmocka)

# Never sanitized: that would change their known counts.
$(BUILD)/tests/workloads/%: tests/workloads/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fno-sanitize=all -no-pie -o $@ $<

$(BUILD)/tests/preload/%.so: tests/preload/%.c
	@mkdir -p $(@D)
	$(COMPILE) -fno-sanitize=all -shared -fPIC -o $@ $<

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/daemon.a $(BUILD)/client.a $(BUILD)/shared.a
	$(LINK) -fsanitize=fuzzer $(DAEMON_LIBS) $(CLIENT_LIBS)

$(BUILD)/%: docs/%.scd
	@mkdir -p $(@D)
	scdoc <$< >$@

deps: ## Install the packages that the other named targets need, or list them
	@scripts/deps $(filter-out deps,$(MAKECMDGOALS))

run: ## Start the daemon on its defaults, show its counts and stop it
	@$(SUBMAKE) all
	@scripts/demo $(BUILD)

# Tests

test-programs: all $(UNIT_TESTS) $(WORKLOADS) $(BUILD)/tests/preload/forbidden.so \
	$(BUILD)/tests/preload/stuck_disk.so $(BUILD)/tests/store/stream \
	$(BUILD)/tests/pmcmond-sim $(SIM_TESTS)

fuzzers: $(FUZZERS)

fuzz-programs:
	@$(SUBMAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' fuzzers

check: fuzz-programs ## Run the tests, then again under ASan and UBSan
	@$(SUBMAKE) test-programs manuals
	@$(SUBMAKE) BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' test-programs
	PMCMON_BUILD=$(BUILD) $(PYTEST) tests/unit tests/system tests/fuzz
	PMCMON_BUILD=$(BUILD)/sanitized $(PYTEST) tests/unit tests/system -m 'not once'

guest-images:
	PYTHONPATH=tests $(PYTHON) -B -m guest.prepare

check-guest: ## Run the tests that need a PMU, hotplug or systemd, in QEMU
	@$(SUBMAKE) all $(WORKLOADS)
	PMCMON_BUILD=$(BUILD) $(PYTEST) tests/guest -m '$(MARKS)'

check-power-cut: ## Cut a guest's power during an incident, and find that after the next boot
	PMCMON_BUILD=$(BUILD) $(PYTEST) -s tests/power_cut

check-tables: ## Hold the profiles to the newest kernel's event tables, or to those of LINUX=DIR
	@$(SUBMAKE) all $(BUILD)/tests/pmcmond-sim
	PMCMON_BUILD=$(BUILD) LINUX='$(LINUX)' $(PYTEST) tests/tables

check-kernels: ## Try the BPF programs on the kernels of Debian 11, 12, 13 and sid, in QEMU
	@$(SUBMAKE) all $(WORKLOADS)
	PMCMON_BUILD=$(BUILD) PMCMON_KERNELS='bullseye bookworm trixie sid' \
		$(PYTEST) tests/guest/test_kernels.py

check-waits: ## Play 100 scenes of neighbours and quotas on the kernels of Debian 12 and sid, in QEMU
	@$(SUBMAKE) all $(WORKLOADS)
	PMCMON_BUILD=$(BUILD) PMCMON_SCENES=100 PMCMON_WAIT_KERNELS='bookworm sid' \
		$(PYTEST) -s tests/guest/test_waits.py

check-chart: ## Lint the Helm chart, and try it and the manifests on a real API server
	@$(SUBMAKE) $(BUILD)/pmcmond
	PMCMON_BUILD=$(BUILD) $(PYTEST) tests/kubernetes/test_chart.py tests/kubernetes/test_api_server.py

check-kubernetes: ## Run the image under Podman and the chart on a cluster of one node, in QEMU
	$(PYTEST) -s tests/kubernetes/test_image.py tests/kubernetes/test_cluster.py

check-distros: ## Follow the README in fresh Debian roots; ONLY='SUITE:STEP,... ...' picks parts
	scripts/check-distros $(ONLY)

check-packages: ## Build the archive, the RPM and both .debs; install and upgrade them in QEMU
	$(PYTEST) tests/fleet/test_packages.py

check-slurm: ## Run jobs under the Slurm of this Debian and of sid, in QEMU
	$(PYTEST) -s tests/fleet/test_slurm.py

check-monitoring: ## Run the rules, alerts and dashboard on sid's Prometheus 3 and VictoriaMetrics
	@$(SUBMAKE) test-programs
	PMCMON_BUILD=$(BUILD) $(PYTEST) tests/fleet/test_monitoring.py

OLDEST = $(BUILD)/oldest
check-oldest: ## On Debian 12, build with gcc 11 and look for symbols newer than glibc 2.34
	@$(SUBMAKE) BUILD=$(OLDEST) CC=gcc-11 CFLAGS='$(CFLAGS) -Werror' all
	nm --dynamic --undefined-only $(OLDEST)/pmcmond $(OLDEST)/pmcctl >$(OLDEST)/symbols
	awk -F '@GLIBC_2.' '$$2 + 0 > 34 { print; found = 1 } END { exit found }' $(OLDEST)/symbols

soak: ## Check that a million requests and 100,000 cgroups leave nothing behind
	@$(SUBMAKE) test-programs
	PMCMON_BUILD=$(BUILD) $(PYTEST) -s tests/soak

FUZZ_SECONDS ?= 600
fuzz: fuzz-programs ## Run each fuzzer for FUZZ_SECONDS
	PMCMON_BUILD=$(BUILD) FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTEST) tests/fuzz

bench: ## Measure the cost beside node_exporter and perf; ONLY=NAME picks a part
	@$(SUBMAKE) test-programs
	PMCMON_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -B tests/bench/run.py $(ONLY)

# Linters

C_FILES = $(shell find base client daemon perfstream proto tests -name '*.[ch]')
SHELL_FILES = $(shell grep -rlE '^.!/bin/(ba|busybox )?sh' .ci conf debian rpm scripts tests) \
	completion/pmcctl.bash

$(BUILD)/%.tidy: %.c $(filter %.h,$(C_FILES)) .clang-tidy
	@mkdir -p $(@D)
	$(CLANG_TIDY) --quiet $< -- $(if $(filter %.bpf.c,$<),$(BPF_LANGUAGE),$(LANGUAGE)) \
		-Xclang -analyzer-config -Xclang max-nodes=40000 >$@ 2>&1 || \
		{ cat $@; exit 1; }

tidy: $(patsubst %.c,$(BUILD)/%.tidy,$(filter %.c,$(C_FILES)))

lint: ## Run clang-format, clang-tidy, shellcheck and flake8, and both compilers with -Werror
	@$(CLANG_FORMAT) --dry-run --Werror $(C_FILES)
	@shellcheck $(SHELL_FILES)
	@$(PYTHON) -m flake8
	@$(SUBMAKE) BUILD=$(BUILD)/gcc CC=gcc CFLAGS='-O2 -D_FORTIFY_SOURCE=2 -Werror' all
	@$(SUBMAKE) BUILD=$(BUILD)/clang CC=clang CFLAGS=-Werror all
	@$(SUBMAKE) -k tidy

format: ## Lay out the C files
	@$(CLANG_FORMAT) -i $(C_FILES)

# Installing

MANUALS = pmcctl.1 pmcmond.8 pmcmond.conf.5
SHARE = $(PREFIX)/share
EXAMPLES = $(shell cd conf && find . -type f ! -path './profiles/*' ! -path './deploy/chart/*' \
	-printf '%P\n')

# MODE:FROM:TO, for install and uninstall alike.
INSTALLED = 755:$(BUILD)/pmcmond:$(PREFIX)/sbin/pmcmond 755:$(BUILD)/pmcctl:$(PREFIX)/bin/pmcctl \
	644:$(BUILD)/pmcmond.service:$(UNITDIR)/pmcmond.service \
	$(foreach unit,pmcmond pmcmond-metrics,644:systemd/$(unit).socket:$(UNITDIR)/$(unit).socket) \
	644:systemd/pmcmon.sysusers:$(PREFIX)/lib/sysusers.d/pmcmon.conf \
	$(foreach page,$(MANUALS),644:$(BUILD)/$(page):$(SHARE)/man/man$(subst .,,$(suffix $(page)))/$(page)) \
	644:completion/pmcctl.bash:$(SHARE)/bash-completion/completions/pmcctl \
	644:completion/_pmcctl:$(ZSHDIR)/_pmcctl \
	$(foreach file,$(wildcard proto/io.*.varlink),644:$(file):$(SHARE)/pmcmon/$(notdir $(file))) \
	$(foreach file,$(EXAMPLES),$(if $(filter slurm/%,$(file)),755,644):conf/$(file):$(SHARE)/pmcmon/$(file))
field = $(word $1,$(subst :, ,$2))
CONFIGURATION = $(DESTDIR)$(SYSCONFDIR)/pmcmon/pmcmond.conf

manuals: $(addprefix $(BUILD)/,$(MANUALS))

install: all manuals ## Install under DESTDIR and PREFIX; an existing configuration stays
	sed 's|@SBINDIR@|$(PREFIX)/sbin|; s|@BINDIR@|$(PREFIX)/bin|' systemd/pmcmond.service.in \
		>$(BUILD)/pmcmond.service
	@$(foreach item,$(INSTALLED),install -Dm $(call field,1,$(item)) $(call field,2,$(item)) \
		'$(DESTDIR)$(call field,3,$(item))' &&) true
	test -e '$(CONFIGURATION)' || install -Dm 644 conf/pmcmond.conf '$(CONFIGURATION)'
	@test -n '$(DESTDIR)' || echo 'To start it: systemd-sysusers && systemctl enable --now pmcmond'

uninstall: ## Remove what install put there, but for a configuration that was edited
	@$(RM) $(foreach item,$(INSTALLED),'$(DESTDIR)$(call field,3,$(item))')
	! cmp -s conf/pmcmond.conf '$(CONFIGURATION)' || $(RM) '$(CONFIGURATION)'
	@find '$(DESTDIR)$(SHARE)/pmcmon' '$(dir $(CONFIGURATION))' -type d -empty -delete 2>/dev/null || true

dist: ## Write the source archive in BUILD/dist
	@scripts/dist $(BUILD)/dist

deb: ## Build a Debian package in BUILD/deb; DEB_ARCH=arm64 cross-builds it
	debian/build-package $(BUILD)/deb $(DEB_ARCH)

rpm: ## Build an RPM and its source package in BUILD/rpm
	rpm/build-package $(BUILD)/rpm

manifests: ## Write conf/deploy's manifests from the Helm chart
	scripts/manifests conf/deploy

clean: ## Remove what was built
	$(RM) -r $(BUILD)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-17s %s\n", $$1, $$2 }' Makefile

.PHONY: all deps run test-programs fuzzers fuzz-programs check check-guest check-distros \
	check-kernels check-oldest check-power-cut check-tables soak fuzz bench tidy lint format manuals install \
	guest-images check-waits uninstall dist deb rpm clean help \
	check-monitoring check-packages check-slurm \
	check-chart check-kubernetes manifests

-include $(shell find $(addprefix $(BUILD)/,base client daemon perfstream proto tests) -name '*.d' 2>/dev/null)
