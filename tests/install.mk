# Tests of what users install: the tarball, the Debian package, and the commands' manuals.

install_tests = tests/install/configure.bats tests/install/manual.bats tests/install/ways.bats

EXTRA_DIST += $(install_tests) \
	tests/install/common.bash \
	tests/install/getopt_spy.c \
	tests/install/overlaid

if HAVE_BATS
TESTS += $(install_tests)
endif

# ways.bats keeps its objects from one run to the next.
clean-local:
	rm -rf tests/install/ccache
