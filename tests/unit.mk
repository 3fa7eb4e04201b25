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
