# The softhfi command.
EXTRA_DIST += fabtests
if HAVE_MPI
bats_tests += \
	tests/util/softhfi/command.bats \
	tests/util/softhfi/fabtests.bats \
	tests/util/softhfi/libfabric.bats \
	tests/util/softhfi/monitor.bats \
	tests/util/softhfi/run.bats
endif

# What the programs share.
if HAVE_CRITERION
unit_tests += tests/util/common/unit
tests_util_common_unit_LDADD = util/common/libcommon.la $(CRITERION_LIBS)
nodist_tests_util_common_unit_SOURCES = tests/util/common/all.cpp
endif

# softhfi cxl.
bats_tests += tests/util/cxl/command.bats tests/util/cxl/shared.bats

# The accelerator's pair counting, on every engine.
if HAVE_CRITERION
unit_tests += tests/util/accel/unit
tests_util_accel_unit_CXXFLAGS = $(tpacf_cxxflags)
tests_util_accel_unit_LDADD = util/accel/libpairs_kernel.la prov/libcore.la $(CRITERION_LIBS)
nodist_tests_util_accel_unit_SOURCES = tests/util/accel/all.cpp
endif

# The fabric model, and the programs that its tests run on it.
bats_tests += tests/util/fabric/command.bats tests/util/fabric/scenarios.bats
EXTRA_DIST += tests/util/fabric/chassis.txt tests/util/fabric/cluster.txt
separate += $(addprefix tests/util/fabric/,bulk.cpp incast.cpp listen.cpp predicted_cxx.cpp point_to_point.cpp)

check_PROGRAMS += tests/util/fabric/bulk
tests_util_fabric_bulk_LDADD = $(FABRIC_LIBS)
tests_util_fabric_bulk_SOURCES = tests/util/fabric/bulk.cpp

if HAVE_MPI
bats_tests += tests/util/fabric/explore.bats tests/util/fabric/jobs.bats \
	tests/util/fabric/predict.bats tests/util/fabric/predicted.bats tests/util/fabric/verbs.bats
check_PROGRAMS += tests/util/fabric/incast tests/util/fabric/listen
tests_util_fabric_incast_LDADD = $(MPI_LIBS)
tests_util_fabric_incast_SOURCES = tests/util/fabric/incast.cpp
tests_util_fabric_listen_LDADD = $(MPI_LIBS)
tests_util_fabric_listen_SOURCES = tests/util/fabric/listen.cpp

bats_tests += tests/util/fabric/calibrate.bats
check_PROGRAMS += tests/util/fabric/point_to_point
tests_util_fabric_point_to_point_LDADD = $(MPI_LIBS)
tests_util_fabric_point_to_point_SOURCES = tests/util/fabric/point_to_point.cpp
endif

if HAVE_CRITERION
unit_tests += tests/util/fabric/unit
tests_util_fabric_unit_LDADD = util/fabric/libmodel.la prov/libcore.la $(CRITERION_LIBS)
nodist_tests_util_fabric_unit_SOURCES = tests/util/fabric/all.cpp
endif

# tpacf.
bats_tests += \
	tests/util/tpacf/answers.bats \
	tests/util/tpacf/catalogues.bats \
	tests/util/tpacf/command.bats \
	tests/util/tpacf/plot.bats \
	tests/util/tpacf/python.bats \
	tests/util/tpacf/regions.bats \
	tests/util/tpacf/running.bats \
	tests/util/tpacf/space.bats \
	tests/util/tpacf/tables.bats
EXTRA_DIST += $(addprefix tests/util/tpacf/,checkpoint-1 checkpoint-1-cross checkpoint-1-masked \
	checkpoint-1-space compare_tables.py demo regions-1.json treecorr.txt)
EXTRA_DIST += $(patsubst $(top_srcdir)/%,%,$(wildcard $(top_srcdir)/tests/util/tpacf/python/*.py))
if !HAVE_CFITSIO
separate += tests/util/tpacf/fits_reader.cpp
endif

if HAVE_CRITERION
unit_tests += tests/util/tpacf/unit
tests_util_tpacf_unit_LDADD = util/tpacf/libtpacf.la $(CRITERION_LIBS)
nodist_tests_util_tpacf_unit_SOURCES = tests/util/tpacf/all.cpp
endif
