# The benchmarks, which tests/bench/run builds and runs.

bench-programs: $(EXTRA_PROGRAMS)
.PHONY: bench-programs

EXTRA_DIST += $(addprefix tests/bench/,count_pairs.py count_pairs_3d.py pair_costs.py perftest run \
	suite table.awk)
CLEANFILES += $(EXTRA_PROGRAMS)

if HAVE_SECCOMP
EXTRA_PROGRAMS += tests/bench/fabric tests/bench/soak
tests_bench_fabric_LDADD = $(api_libraries)
tests_bench_fabric_SOURCES = tests/bench/fabric.cpp
tests_bench_soak_LDADD = $(api_libraries)
tests_bench_soak_SOURCES = tests/bench/soak.cpp

if HAVE_OPENCL
EXTRA_PROGRAMS += tests/bench/jobs
tests_bench_jobs_LDADD = $(api_libraries) $(OPENCL_LIBS)
tests_bench_jobs_SOURCES = tests/bench/jobs.cpp
endif
endif

if HAVE_MPI
EXTRA_PROGRAMS += tests/bench/mpi
tests_bench_mpi_LDADD = $(MPI_LIBS)
tests_bench_mpi_SOURCES = tests/bench/mpi.cpp
endif
