# make test-system: the package under real systemd, in a fresh Debian of the host's release.
# make test-debian-13: the demo and the package, built in a fresh Debian 13. Both need root.
# make test-install: what `make install` leaves, used as its users would. `make test` runs it too.

RUN_SYSTEM_TEST = PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=tests BUILD=$(BUILD) /usr/bin/python3

test-system:
ifeq ($(shell id -u),0)
	@.ci/install-packages system
	@$(MAKE) deb
	@$(RUN_SYSTEM_TEST) tests/system/test_package.py -v
else
	@echo "skipped test-system: booting a machine needs root"
endif

# Without optimisation, the build takes a fraction of the time.
test-debian-13:
ifeq ($(shell id -u),0)
	@.ci/install-packages system
	@tests/system/in-fresh-debian trixie 'export CFLAGS=-O0; make demo; make deb; \
	    apt-get install -y -qq --no-install-recommends ./build/xpud_*.deb; xpud --check-config'
else
	@echo "skipped test-debian-13: making a Debian folder needs root"
endif

test-install:
	@.ci/install-packages build test
	@$(MAKE) $(PARALLEL) installed-files
	@$(RUN_SYSTEM_TEST) tests/system/test_install.py

.PHONY: test-system test-debian-13 test-install
