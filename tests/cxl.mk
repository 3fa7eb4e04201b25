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
check_PROGRAMS += examples/cxl_device examples/cxl_host
examples_cxl_device_LDADD = prov/cxl/libsofthfi-device.la
examples_cxl_host_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
examples_cxl_host_LDADD = $(FABRIC_LIBS)
