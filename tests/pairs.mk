if HAVE_CRITERION
check_PROGRAMS += tests/pairs/pairs
TESTS += tests/pairs/pairs
tests_pairs_pairs_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS) $(HWY_CFLAGS)
tests_pairs_pairs_CXXFLAGS = $(AM_CXXFLAGS) -ffp-contract=off
tests_pairs_pairs_LDADD = prov/accel/device/libpairs.la prov/libcore.la $(CRITERION_LIBS)
tests_pairs_pairs_SOURCES = \
	tests/pairs/exactness.cpp \
	tests/pairs/fixture.hpp \
	tests/pairs/kernel.cpp
endif
