if HAVE_CRITERION
check_PROGRAMS += tests/fabric/unit
TESTS += tests/fabric/unit
tests_fabric_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_fabric_unit_LDADD = prov/fabric/libfabricmodel.la prov/libcore.la $(CRITERION_LIBS)
tests_fabric_unit_SOURCES = \
	tests/fabric/gateway.cpp \
	tests/fabric/harness.hpp \
	tests/fabric/link.cpp \
	tests/fabric/manager.cpp
endif

fabric_bats = tests/fabric/command.bats tests/fabric/scenarios.bats
EXTRA_DIST += $(fabric_bats) tests/fabric/chassis.txt tests/fabric/cluster.txt \
	tests/fabric/common.bash tests/fabric/hpcc_in_order.c tests/fabric/jobs.bats

check_PROGRAMS += tests/fabric/bulk
tests_fabric_bulk_CPPFLAGS = $(AM_CPPFLAGS) $(FABRIC_CFLAGS)
tests_fabric_bulk_LDADD = $(FABRIC_LIBS)
tests_fabric_bulk_SOURCES = tests/fabric/bulk.cpp

if HAVE_MPI
check_PROGRAMS += tests/fabric/incast
tests_fabric_incast_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_fabric_incast_LDADD = $(MPI_LIBS)
tests_fabric_incast_SOURCES = tests/fabric/incast.cpp

check_PROGRAMS += tests/fabric/listen
tests_fabric_listen_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
tests_fabric_listen_LDADD = $(MPI_LIBS)
tests_fabric_listen_SOURCES = tests/fabric/listen.cpp
endif

if HAVE_BATS
if HAVE_MPI
TESTS += tests/fabric/jobs.bats
endif
TESTS += $(fabric_bats)
endif
