# Tests of what users install: the tarball, the Debian package, and the manual.

bats_tests += \
	tests/install/configure.bats \
	tests/install/manual.bats \
	tests/install/old_system.bats \
	tests/install/tutorials.bats \
	tests/install/ways.bats
EXTRA_DIST += tests/install/follow tests/install/overlaid
