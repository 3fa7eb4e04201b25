# `make fuzz-packets` runs the packet receive path under libFuzzer, which needs Clang, and
# `make fuzz-tpacf` runs tpacf's text reader. Each stops at the first limit that it reaches.
FUZZ_CXX = clang++-19
FUZZ_SECONDS = 60
FUZZ_RUNS = -1

EXTRA_DIST += tests/util/tpacf/text_fuzz.dict
CLEANFILES += tests/fuzz/packets tests/fuzz/text
if !SANITIZED
bats_tests += tests/fuzz/targets.bats
endif

# $(call build_fuzzer,LIBS). The prerequisites are compiled as one unit, which takes a fraction of
# the time.
build_fuzzer = $(MKDIR_P) $(@D) && printf '\043include "%s"\n' $(filter %.cpp,$^) | \
	$(FUZZ_CXX) -std=c++20 -Og -gline-tables-only -I$(top_srcdir) $(AM_CPPFLAGS) \
	-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -x c++ - $(1) -o $@
fuzz_options = -seed=1 -max_total_time=$(FUZZ_SECONDS) -runs=$(FUZZ_RUNS) -len_control=0 -timeout=60
code_in = $(filter-out %/all.cpp,$(wildcard $(1:%=$(top_srcdir)/%/*.[ch]pp)))

tests/fuzz/packets: $(call code_in,prov/base prov/packet prov/wire prov/hfi prov/transport prov/psm) \
		$(tests_prov_psm_librig_la_SOURCES) tests/fuzz/packets.cpp
	$(AM_V_GEN)$(call build_fuzzer,$(prov_libcore_la_LIBADD))

fuzz-packets: tests/fuzz/packets
	tests/fuzz/packets $(fuzz_options) -max_len=2000 -use_value_profile=1

tests/fuzz/text: $(call code_in,util/tpacf/io) util/common/text.cpp tests/util/tpacf/text_fuzz.cpp
	$(AM_V_GEN)$(call build_fuzzer,$(CSV_LIBS) $(FMT_LIBS) $(YAML_LIBS) $(ZLIB_LIBS))

fuzz-tpacf: tests/fuzz/text
	tests/fuzz/text $(fuzz_options) -max_len=400 -dict=$(top_srcdir)/tests/util/tpacf/text_fuzz.dict

.PHONY: fuzz-packets fuzz-tpacf
