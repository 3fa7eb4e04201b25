if HAVE_CRITERION
check_PROGRAMS += tests/fabric/unit
TESTS += tests/fabric/unit
tests_fabric_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_fabric_unit_LDADD = prov/fabric/libfabricmodel.la prov/libcore.la $(CRITERION_LIBS)
tests_fabric_unit_SOURCES = \
	tests/fabric/harness.hpp \
	tests/fabric/link.cpp \
	tests/fabric/manager.cpp
endif

fabric_bats = tests/fabric/command.bats tests/fabric/scenarios.bats
EXTRA_DIST += $(fabric_bats) tests/fabric/cluster.txt tests/fabric/common.bash

if HAVE_BATS
TESTS += $(fabric_bats)
endif
