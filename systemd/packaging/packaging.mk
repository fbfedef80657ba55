# make install, make uninstall and make deb. Included by the top-level Makefile.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX:%/=%)),/etc,$(PREFIX)/etc)
VERSION = $(shell sed -n 's/^.define RELEASE_VERSION "\(.*\)"/\1/p' proto/limits.h)
install uninstall deb: export PREFIX := $(PREFIX)
install uninstall deb: export SYSCONFDIR := $(SYSCONFDIR)
install uninstall deb: export VERSION := $(VERSION)
deb: export LLVM_VERSION := $(LLVM_VERSION)

# The man pages are pages of the manual.
MAN := $(BUILD)/share/man
MAN_PAGES := $(addprefix $(MAN)/,man1/xpuctl.1 man3/libxpud.3 man5/xpud.conf.5 man8/xpud.8)
$(MAN)/man1/xpuctl.1: docs/xpuctl.md
$(MAN)/man3/libxpud.3: docs/library.md
$(MAN)/man5/xpud.conf.5: docs/configuration.md
$(MAN)/man8/xpud.8: docs/daemon.md
$(MAN_PAGES): systemd/packaging/man-page proto/limits.h
	$(call say,MAN) $< $(filter %.md,$^) $(@F) $(VERSION) >$@

# For programs that are built against the build folder. It finds the folder from its own place, so a
# packed build can use it too, and it records the library's path, which no loader would search.
all: $(BUILD)/lib/pkgconfig/xpud.pc
$(BUILD)/lib/pkgconfig/xpud.pc: systemd/packaging/xpud.pc.in proto/limits.h
	$(call say,PC) sed -e 's|@PREFIX@|$${pcfiledir}/../..|; s|@VERSION@|$(VERSION)|; /^protodir=/d' \
	    -e '/^Libs:/s|$$| -Wl,-rpath,$${libdir}|' $< >$@

installed-files: all $(MAN_PAGES)

install:
	@.ci/install-packages build
	@$(MAKE) $(PARALLEL) installed-files
	@systemd/packaging/install add $(BUILD)

uninstall:
	@systemd/packaging/install remove $(BUILD)

deb:
	@.ci/install-packages build deb
	@$(MAKE) $(PARALLEL) installed-files
	@systemd/packaging/deb $(BUILD)

.PHONY: installed-files install uninstall deb
