# make test-system: the package under real systemd, in a fresh Debian 12. It needs root.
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

test-install:
	@.ci/install-packages build test
	@$(MAKE) $(PARALLEL) installed-files
	@$(RUN_SYSTEM_TEST) tests/system/test_install.py

.PHONY: test-system test-install
