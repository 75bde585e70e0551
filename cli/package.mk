# Installing, and the three things to hand out: one static file, a source archive and a .deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNIT_DIR ?= $(PREFIX)/lib/systemd/system
BASH_COMPLETION_DIR ?= $(DATADIR)/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(DATADIR)/zsh/site-functions
FISH_COMPLETION_DIR ?= $(DATADIR)/fish/vendor_completions.d

UNIT := alloctrace-watch.service
PAGES := $(wildcard man/*.[1-8])
COMPLETIONS := $(addprefix $(BUILD)/completion/alloctrace.,bash zsh fish)
ARCHIVE := $(BUILD)/alloctrace-$(VERSION).tar.gz
DEB := $(BUILD)/alloctrace_$(VERSION)_amd64.deb

# Calls the function $1 with the mode, source and destination of each installed file.
define each_installed
$(call $1,755,$(BUILD)/alloctrace,$(BINDIR)/alloctrace)
$(foreach page,$(PAGES),$(call $1,644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page)))
)
$(call $1,644,$(BUILD)/completion/alloctrace.bash,$(BASH_COMPLETION_DIR)/alloctrace)
$(call $1,644,$(BUILD)/completion/alloctrace.zsh,$(ZSH_COMPLETION_DIR)/_alloctrace)
$(call $1,644,$(BUILD)/completion/alloctrace.fish,$(FISH_COMPLETION_DIR)/alloctrace.fish)
endef
install_file = install -D -m $1 $2 '$(DESTDIR)$3'
remove_file = rm -f '$(DESTDIR)$3'
install_unit = sed 's|@BINDIR@|$(BINDIR)|' cli/package/$(UNIT).in | \
	install -D -m 644 /dev/stdin '$(DESTDIR)$(UNIT_DIR)/$(UNIT)'

.PHONY: install uninstall static dist deb

# So that `make && sudo make install` leaves no file of root's in the build folder.
all: $(COMPLETIONS)

install: all
	$(call each_installed,install_file)
	$(install_unit)

uninstall:
	$(call each_installed,remove_file)
	rm -f '$(DESTDIR)$(UNIT_DIR)/$(UNIT)'

# Completions are made from --help, so that the two cannot disagree.
$(BUILD)/completion/alloctrace.%: cli/package/completion/%.awk cli/package/completion/help.awk $(BUILD)/alloctrace
	@mkdir -p $(@D)
	$(call brief,AWK) awk -v program=$(BUILD)/alloctrace \
		-f cli/package/completion/help.awk -f $< >$@.new
	@mv $@.new $@

static: $(BUILD)/alloctrace-static

# Libraries refer to these, which need shared libraries and would draw a warning.
NEVER_CALLED := dlopen getaddrinfo getprotobynumber getservbyname

# The extra libraries are what libdw, libelf and libunwind need, and cannot ask for when static.
# It waits for the ordinary program, since OBJECTS is whole only once every makefile has been read.
$(BUILD)/alloctrace-static: $(BUILD)/cli/package/static_libdw.o $(BUILD)/alloctrace
	$(call brief,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -static -o $@ $(OBJECTS) $< $(LIBRARIES) -lbz2 \
		$(foreach name,$(NEVER_CALLED),-Wl,--wrap=$(name),--defsym=__wrap_$(name)=abort)

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=alloctrace-$(VERSION)/ -o $(ARCHIVE) HEAD

deb: override DESTDIR = $(BUILD)/deb/debian/alloctrace
deb: override PREFIX = /usr
deb: override ZSH_COMPLETION_DIR = /usr/share/zsh/vendor-completions
# Packages name this folder with /usr from Debian 13 on, and without before.
deb: override UNIT_DIR = $(shell dpkg-query -S /lib/systemd >/dev/null 2>&1 || echo /usr)/lib/systemd/system
deb: all
	rm -rf $(BUILD)/deb
	$(call each_installed,install_file)
	$(install_unit)
	cli/package/deb.sh $(BUILD)/deb $(VERSION) $(DEB)
