# Real MPI programs under the softhfi command, and the demo.

EXTRA_DIST += $(addprefix tests/mpi/,demo hpccinf.txt melt.lammps two-hosts)
separate += $(addprefix tests/mpi/,check.cpp doomed.cpp dynamic.cpp ping_pong.cpp watched.cpp)

if HAVE_MPI
bats_tests += tests/mpi/applications.bats tests/mpi/checked.bats tests/mpi/hosts.bats \
	tests/mpi/intel.bats

check_LTLIBRARIES += tests/mpi/libcheck.la
tests_mpi_libcheck_la_LIBADD = $(MPI_LIBS)
tests_mpi_libcheck_la_SOURCES = tests/mpi/check.cpp

check_PROGRAMS += tests/mpi/checked tests/mpi/ping_pong tests/mpi/watched
tests_mpi_checked_LDADD = tests/mpi/libcheck.la
nodist_tests_mpi_checked_SOURCES = tests/mpi/all.cpp
tests_mpi_ping_pong_LDADD = tests/mpi/libcheck.la
tests_mpi_ping_pong_SOURCES = tests/mpi/ping_pong.cpp
tests_mpi_watched_LDADD = $(MPI_LIBS)
tests_mpi_watched_SOURCES = tests/mpi/watched.cpp

if HAVE_PML
bats_tests += tests/mpi/pml.bats
check_PROGRAMS += tests/mpi/doomed tests/mpi/dynamic
tests_mpi_doomed_LDADD = tests/mpi/libcheck.la
tests_mpi_doomed_SOURCES = tests/mpi/doomed.cpp
tests_mpi_dynamic_LDADD = tests/mpi/libcheck.la
tests_mpi_dynamic_SOURCES = tests/mpi/dynamic.cpp
endif

demo: $(provider_LTLIBRARIES) $(pml_LTLIBRARIES) util/accel/softhfi-accel util/softhfi/softhfi util/tpacf/tpacf \
		tests/mpi/ping_pong
	@$(top_srcdir)/tests/mpi/demo $(top_builddir)
	@$(top_srcdir)/tests/util/tpacf/demo $(top_builddir)
else
demo:
	@echo 'The demo needs Open MPI, which configure did not find.' >&2; false
endif
.PHONY: demo
