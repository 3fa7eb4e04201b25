# Unit tests of the layers below libfabric's objects, most of them in virtual time.

check_LTLIBRARIES += tests/psm/librig.la
tests_psm_librig_la_SOURCES = tests/psm/rig.cpp tests/psm/rig.hpp \
	tests/psm/sim_wire.cpp tests/psm/sim_wire.hpp

if HAVE_CRITERION
check_PROGRAMS += tests/unit
TESTS += tests/unit
tests_unit_CPPFLAGS = $(AM_CPPFLAGS) $(CRITERION_CFLAGS)
tests_unit_LDADD = tests/psm/librig.la prov/libcore.la $(CRITERION_LIBS)
nodist_tests_unit_SOURCES = tests/base/all.cpp tests/coll/all.cpp tests/hfi/all.cpp \
	tests/packet/all.cpp tests/psm/all.cpp tests/wire/all.cpp
endif
batched += \
	tests/base/gate.cpp \
	tests/base/manual.cpp \
	tests/base/parameters.cpp \
	tests/base/spare_buffers.cpp \
	tests/base/topology.cpp \
	tests/coll/runner.cpp \
	tests/hfi/adapter.cpp \
	tests/hfi/send_context.cpp \
	tests/packet/frame.cpp \
	tests/psm/connector.cpp \
	tests/psm/queues.cpp \
	tests/psm/recovery.cpp \
	tests/psm/seeds.cpp \
	tests/psm/simulation.cpp \
	tests/psm/simulation.hpp \
	tests/wire/udp_wire.cpp

# `make fuzz-packets` runs the packet receive path under libFuzzer, which needs Clang. The sources
# are compiled as one unit, which takes a fraction of the time.
packets_fuzzed = $(filter prov/base/% prov/packet/% prov/wire/% prov/hfi/% prov/psm/%,\
	$(core_files)) $(tests_psm_librig_la_SOURCES) tests/fuzz/packets.cpp
EXTRA_DIST += tests/fuzz/packets.bats tests/fuzz/packets.cpp
CLEANFILES += tests/fuzz/packets
if HAVE_BATS
if !SANITIZED
TESTS += tests/fuzz/packets.bats
endif
endif

tests/fuzz/packets: $(packets_fuzzed)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && printf '#include "%s"\n' $(filter %.cpp,$(packets_fuzzed)) | \
		$(FUZZ_CXX) -std=c++20 -Og -gline-tables-only -I$(top_srcdir) $(prov_libcore_la_CPPFLAGS) \
		-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -x c++ - \
		$(prov_libcore_la_LIBADD) -o $@

fuzz-packets: tests/fuzz/packets
	tests/fuzz/packets -seed=1 -max_total_time=$(FUZZ_SECONDS) -max_len=2000 -len_control=0 \
		-use_value_profile=1 -timeout=60
.PHONY: fuzz-packets
