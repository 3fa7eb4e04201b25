# `make fuzz-packets` runs the packet receive path under libFuzzer, which needs Clang, and
# `make fuzz-tpacf` runs tpacf's text reader. Each stops at the first limit that it reaches.
FUZZ_CXX = clang++-19
FUZZ_SECONDS = 60
FUZZ_RUNS = -1

EXTRA_DIST += tests/fuzz/packets.cpp tests/fuzz/targets.bats tests/tpacf/text_fuzz.dict
CLEANFILES += tests/fuzz/packets tests/tpacf/text_fuzz
if HAVE_BATS
if !SANITIZED
TESTS += tests/fuzz/targets.bats
endif
endif

# $(call build_fuzzer,CPPFLAGS,LIBS). The prerequisites are compiled as one unit, which takes a
# fraction of the time.
build_fuzzer = $(MKDIR_P) $(@D) && printf '\043include "%s"\n' $(filter %.cpp,$^) | \
	$(FUZZ_CXX) -std=c++20 -Og -gline-tables-only $(1) -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -x c++ - $(2) -o $@
fuzz_options = -seed=1 -max_total_time=$(FUZZ_SECONDS) -runs=$(FUZZ_RUNS) -len_control=0 -timeout=60

packets_fuzzed = $(filter prov/base/% prov/packet/% prov/wire/% prov/hfi/% prov/psm/%,\
	$(core_files)) $(tests_psm_librig_la_SOURCES) tests/fuzz/packets.cpp
tests/fuzz/packets: $(packets_fuzzed)
	$(AM_V_GEN)$(call build_fuzzer,$(prov_libcore_la_CPPFLAGS),$(prov_libcore_la_LIBADD))

fuzz-packets: tests/fuzz/packets
	tests/fuzz/packets $(fuzz_options) -max_len=2000 -use_value_profile=1

tpacf_fuzzed = $(filter $(patsubst %,util/tpacf/%.%,catalogue columns cut failure fits_reader \
	input_file record selection words) util/tpacf/text_%,$(batched)) \
	tests/tpacf/memory_file.hpp tests/tpacf/text_fuzz.cpp
tests/tpacf/text_fuzz: $(tpacf_fuzzed)
	$(AM_V_GEN)$(call build_fuzzer,$(tpacf_cppflags),$(FMT_LIBS) $(ZLIB_LIBS))

fuzz-tpacf: tests/tpacf/text_fuzz
	tests/tpacf/text_fuzz $(fuzz_options) -max_len=400 -dict=$(top_srcdir)/tests/tpacf/text_fuzz.dict

.PHONY: fuzz-packets fuzz-tpacf
