# The benchmarks, which tests/bench/run builds and runs.

.PHONY: bench-programs

EXTRA_DIST += tests/bench/compare.bash tests/bench/run tests/bench/suite tests/bench/table.awk
CLEANFILES += tests/bench-fabric tests/bench-mpi tests/bench-soak

if HAVE_SECCOMP
EXTRA_PROGRAMS += tests/bench-fabric tests/bench-soak
bench-programs: tests/bench-fabric tests/bench-soak
tests_bench_fabric_CPPFLAGS = $(api_cppflags)
tests_bench_fabric_LDADD = $(api_libs)
tests_bench_fabric_SOURCES = tests/bench/fabric.cpp tests/bench/patterns.hpp
tests_bench_soak_CPPFLAGS = $(api_cppflags)
tests_bench_soak_LDADD = $(api_libs)
tests_bench_soak_SOURCES = tests/bench/soak.cpp
endif

if HAVE_MPI
EXTRA_PROGRAMS += tests/bench-mpi
bench-programs: tests/bench-mpi
tests_bench_mpi_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_bench_mpi_LDADD = $(MPI_LIBS)
tests_bench_mpi_SOURCES = tests/bench/mpi.cpp tests/bench/patterns.hpp
endif
