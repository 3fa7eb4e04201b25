# Tests of the verbs wire. Those that need a device run in an emulated machine.

EXTRA_DIST += tests/verbs/guest tests/verbs/guest.bats

if HAVE_VERBS
if HAVE_CRITERION
check_PROGRAMS += tests/verbs/unit
TESTS += tests/verbs/unit
tests_verbs_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) $(VERBS_CFLAGS)
tests_verbs_unit_LDADD = prov/wire/libverbs.la prov/libcore.la $(CRITERION_LIBS)
tests_verbs_unit_SOURCES = tests/verbs/port.cpp

if HAVE_SECCOMP
check_PROGRAMS += tests/api-verbs
tests_api_verbs_CPPFLAGS = $(api_cppflags)
tests_api_verbs_LDADD = $(api_libs) $(CRITERION_LIBS)
tests_api_verbs_SOURCES = tests/support/scenario.cpp tests/verbs/wire.cpp
$(tests_api_verbs_OBJECTS): override CXXFLAGS += -O0

if HAVE_MPI
if HAVE_BATS
TESTS += tests/verbs/guest.bats
endif
endif
endif
endif
endif
