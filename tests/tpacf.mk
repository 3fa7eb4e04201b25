tpacf_tests = tests/tpacf/answers.bats tests/tpacf/command.bats tests/tpacf/running.bats
EXTRA_DIST += man/tpacf.svg
EXTRA_DIST += $(tpacf_tests) tests/tpacf/common.bash tests/tpacf/demo tests/tpacf/treecorr.txt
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

# `make fuzz-tpacf` runs the text reader under libFuzzer, which needs Clang.
FUZZ_CXX = clang++-19
FUZZ_SECONDS = 60
tpacf_fuzzed = $(top_srcdir)/tests/tpacf/text_fuzz.cpp $(patsubst %,$(top_srcdir)/util/tpacf/%.cpp,\
	catalogue columns cut fits_reader plain_file record selection text_comments text_layout \
	text_line text_reader text_stream text_units words)
CLEANFILES += tests/tpacf/text_fuzz

tests/tpacf/text_fuzz: $(tpacf_fuzzed)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(FUZZ_CXX) -std=c++20 -O1 -g $(tpacf_cppflags) \
		-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all $(tpacf_fuzzed) \
		$(FMT_LIBS) $(ZLIB_LIBS) -o $@

fuzz-tpacf: tests/tpacf/text_fuzz
	tests/tpacf/text_fuzz -max_total_time=$(FUZZ_SECONDS) -max_len=400 -timeout=10
.PHONY: fuzz-tpacf
