# Tests of the provider from outside, through libfabric's API and FI_PROVIDER_PATH.

api_cppflags = $(AM_CPPFLAGS) $(FABRIC_CFLAGS) $(CRITERION_CFLAGS) $(SECCOMP_CFLAGS)
api_libs = tests/libsupport.la $(FABRIC_LIBS)

if HAVE_SECCOMP
check_LTLIBRARIES += tests/libsupport.la
tests_libsupport_la_CPPFLAGS = $(api_cppflags)
tests_libsupport_la_LIBADD = $(FABRIC_LIBS) $(SECCOMP_LIBS)
tests_libsupport_la_SOURCES = \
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
	tests/support/statistics.cpp \
	tests/support/statistics.hpp \
	tests/support/wait.cpp \
	tests/support/wait.hpp \
	tests/support/wires.cpp \
	tests/support/wires.hpp
endif
