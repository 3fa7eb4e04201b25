# Tests of CXL and of accelerators, and the example that they run.

if HAVE_CRITERION
check_PROGRAMS += tests/cxl/unit
TESTS += tests/cxl/unit
tests_cxl_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_cxl_unit_LDADD = $(cxl_libraries) $(CRITERION_LIBS)
nodist_tests_cxl_unit_SOURCES = tests/cxl/all.cpp
endif
batched += \
	tests/cxl/device.cpp \
	tests/cxl/fixture.hpp \
	tests/cxl/link.cpp \
	tests/cxl/protocol.cpp \
	tests/cxl/region.cpp

if HAVE_SECCOMP
if HAVE_CRITERION
check_PROGRAMS += tests/api-cxl
TESTS += tests/api-cxl
tests_api_cxl_CPPFLAGS = $(api_cppflags)
tests_api_cxl_LDADD = $(api_libs) prov/cxl/libdevice.la prov/libcore.la $(CRITERION_LIBS)
tests_api_cxl_SOURCES = tests/accel/api.cpp tests/support/scenario.cpp
endif

if HAVE_OPENCL
job_benchmark = tests/bench-jobs
EXTRA_PROGRAMS += tests/bench-jobs
CLEANFILES += tests/bench-jobs
tests_bench_jobs_CPPFLAGS = $(api_cppflags) $(OPENCL_CFLAGS)
tests_bench_jobs_LDADD = $(api_libs) $(OPENCL_LIBS)
tests_bench_jobs_SOURCES = tests/accel/bench.cpp
endif
endif

if HAVE_OPENCL
bench-programs: $(job_benchmark)
endif

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/cxl_device.c examples/cxl_host.c

EXTRA_DIST += tests/cxl/command.bats
if HAVE_BATS
TESTS += tests/cxl/command.bats
endif
