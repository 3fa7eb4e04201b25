# Tests of the provider from outside, through libfabric's API and FI_PROVIDER_PATH.

api_cppflags = $(AM_CPPFLAGS) $(FABRIC_CFLAGS) $(CRITERION_CFLAGS) $(SECCOMP_CFLAGS)
api_libs = tests/libsupport.la $(FABRIC_LIBS)

if HAVE_SECCOMP
check_LTLIBRARIES += tests/libsupport.la
tests_libsupport_la_CPPFLAGS = $(api_cppflags)
tests_libsupport_la_LIBADD = $(FABRIC_LIBS) $(SECCOMP_LIBS)
nodist_tests_libsupport_la_SOURCES = tests/support/all.cpp

if HAVE_CRITERION
api_tests = tests/api-ofi tests/api-faults tests/api-threads
check_PROGRAMS += $(api_tests)
TESTS += $(api_tests)

tests_api_ofi_CPPFLAGS = $(api_cppflags)
tests_api_ofi_LDADD = $(api_libs) $(CRITERION_LIBS)
tests_api_ofi_SOURCES = tests/support/scenario.cpp
nodist_tests_api_ofi_SOURCES = tests/ofi/all.cpp

tests_api_faults_CPPFLAGS = $(api_cppflags)
tests_api_faults_LDADD = $(api_libs) $(CRITERION_LIBS)
tests_api_faults_SOURCES = tests/support/scenario.cpp
nodist_tests_api_faults_SOURCES = tests/faults/all.cpp

tests_api_threads_CPPFLAGS = $(api_cppflags)
tests_api_threads_LDADD = $(api_libs)
tests_api_threads_SOURCES = tests/ofi/threads.cpp

tests/api-ofi.log tests/api-faults.log tests/api-threads.log: prov/libsofthfi-fi.la

# Optimising the tests' own bodies would take longer than running them.
$(tests_api_ofi_OBJECTS) $(tests_api_faults_OBJECTS): override CXXFLAGS += -O0
$(tests_api_threads_OBJECTS): override CXXFLAGS += -O0
endif
endif

batched += \
	tests/faults/confinement.cpp \
	tests/faults/deaths.cpp \
	tests/faults/exercise.hpp \
	tests/faults/floods.cpp \
	tests/faults/garbage.cpp \
	tests/faults/guest.cpp \
	tests/faults/hosts.cpp \
	tests/faults/injection.cpp \
	tests/faults/stalls.cpp \
	tests/faults/strangers.cpp \
	tests/ofi/address_vectors.cpp \
	tests/ofi/atomics.cpp \
	tests/ofi/buffers.cpp \
	tests/ofi/calls.cpp \
	tests/ofi/collectives.cpp \
	tests/ofi/completions.cpp \
	tests/ofi/connections.cpp \
	tests/ofi/contexts.cpp \
	tests/ofi/counters.cpp \
	tests/ofi/getinfo.cpp \
	tests/ofi/lifetimes.cpp \
	tests/ofi/matching.cpp \
	tests/ofi/parameters.cpp \
	tests/ofi/probes.cpp \
	tests/ofi/protocols.cpp \
	tests/ofi/receiving.cpp \
	tests/ofi/rma.cpp \
	tests/ofi/waiting.cpp \
	tests/support/buffer.cpp \
	tests/support/buffer.hpp \
	tests/support/check.cpp \
	tests/support/check.hpp \
	tests/support/domain.cpp \
	tests/support/domain.hpp \
	tests/support/endpoint.cpp \
	tests/support/endpoint.hpp \
	tests/support/events.cpp \
	tests/support/events.hpp \
	tests/support/host.cpp \
	tests/support/host.hpp \
	tests/support/network.cpp \
	tests/support/network.hpp \
	tests/support/one_sided.cpp \
	tests/support/one_sided.hpp \
	tests/support/operation.cpp \
	tests/support/operation.hpp \
	tests/support/process.cpp \
	tests/support/process.hpp \
	tests/support/queue.cpp \
	tests/support/queue.hpp \
	tests/support/scenario.hpp \
	tests/support/statistics.cpp \
	tests/support/statistics.hpp \
	tests/support/wait.cpp \
	tests/support/wait.hpp \
	tests/support/wires.cpp \
	tests/support/wires.hpp
