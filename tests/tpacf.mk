tpacf_tests = tests/tpacf/answers.bats tests/tpacf/command.bats tests/tpacf/running.bats
EXTRA_DIST += man/tpacf.svg
EXTRA_DIST += $(tpacf_tests) tests/tpacf/common.bash tests/tpacf/demo tests/tpacf/treecorr.txt
EXTRA_DIST += tests/tpacf/holding.bash
EXTRA_DIST += \
	tests/tpacf/checkpoint-1/6e82bd6ab443d289c5c41a20319f3b89.counts \
	tests/tpacf/checkpoint-1/e7b080bbfa644b83902e1b7859a46a94.counts \
	tests/tpacf/checkpoint-1/manifest

if HAVE_BATS
TESTS += $(tpacf_tests)
endif

if HAVE_CRITERION
check_PROGRAMS += tests/tpacf/units
TESTS += tests/tpacf/units
tests_tpacf_units_CPPFLAGS = $(tpacf_cppflags) $(CRITERION_CFLAGS)
tests_tpacf_units_LDADD = util/tpacf/libtpacf.la $(CRITERION_LIBS)
tests_tpacf_units_SOURCES =
nodist_tests_tpacf_units_SOURCES = tests/tpacf/all.cpp
if HAVE_CFITSIO
tests_tpacf_units_SOURCES += tests/tpacf/fits_reader.cpp
endif
endif
batched += \
	tests/tpacf/memory_file.hpp \
	tests/tpacf/reading.cpp \
	tests/tpacf/scheduler.cpp \
	tests/tpacf/survey.cpp \
	tests/tpacf/text_fuzz.cpp
