# Tests of the softhfi command, and of real MPI programs under it.

command_tests = \
	tests/mpi/applications.bats \
	tests/mpi/checked.bats \
	tests/mpi/hosts.bats \
	tests/softhfi/command.bats \
	tests/softhfi/fabtests.bats \
	tests/softhfi/libfabric.bats \
	tests/softhfi/monitor.bats \
	tests/softhfi/run.bats

EXTRA_DIST += $(command_tests) fabtests \
	tests/mpi/common.bash \
	tests/mpi/demo \
	tests/mpi/hpccinf.txt \
	tests/mpi/launch.bash \
	tests/mpi/melt.lammps \
	tests/mpi/two-hosts

batched += \
	tests/mpi/checked.cpp \
	tests/mpi/collectives.cpp \
	tests/mpi/datatypes.cpp \
	tests/mpi/matching.cpp \
	tests/mpi/sends.cpp \
	tests/mpi/threads.cpp \
	tests/mpi/windows.cpp

if HAVE_MPI
if HAVE_BATS
TESTS += $(command_tests)
endif

check_LTLIBRARIES += tests/mpi/libcheck.la
tests_mpi_libcheck_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_mpi_libcheck_la_LIBADD = $(MPI_LIBS)
tests_mpi_libcheck_la_SOURCES = tests/mpi/check.cpp tests/mpi/check.hpp

check_PROGRAMS += tests/mpi/checked tests/mpi/ping_pong tests/mpi/watched
tests_mpi_checked_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_mpi_checked_LDADD = tests/mpi/libcheck.la
nodist_tests_mpi_checked_SOURCES = tests/mpi/all.cpp
tests_mpi_ping_pong_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_mpi_ping_pong_LDADD = tests/mpi/libcheck.la
tests_mpi_ping_pong_SOURCES = tests/mpi/ping_pong.cpp
tests_mpi_watched_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_mpi_watched_LDADD = $(MPI_LIBS)
tests_mpi_watched_SOURCES = tests/mpi/watched.cpp

demo: prov/libsofthfi-fi.la prov/accel/softhfi-accel util/softhfi/softhfi util/tpacf/tpacf \
		tests/mpi/ping_pong
	@$(top_srcdir)/tests/mpi/demo $(top_builddir)
	@$(top_srcdir)/tests/tpacf/demo $(top_builddir)
else
demo:
	@echo 'The demo needs Open MPI, which configure did not find.' >&2; false
endif
.PHONY: demo
