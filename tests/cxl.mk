# Tests of CXL and of accelerators, and the example that they run.

if HAVE_CRITERION
check_PROGRAMS += tests/cxl/unit
TESTS += tests/cxl/unit
tests_cxl_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_cxl_unit_LDADD = $(cxl_libraries) $(CRITERION_LIBS)
tests_cxl_unit_SOURCES = \
	tests/cxl/device.cpp \
	tests/cxl/fixture.hpp \
	tests/cxl/link.cpp \
	tests/cxl/protocol.cpp \
	tests/cxl/region.cpp
endif

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/cxl_device.c examples/cxl_host.c

EXTRA_DIST += tests/cxl/command.bats
if HAVE_BATS
TESTS += tests/cxl/command.bats
endif
