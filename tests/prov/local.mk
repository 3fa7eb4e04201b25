# The rig runs the layers below libfabric's objects in virtual time.
check_LTLIBRARIES += tests/prov/psm/librig.la
separate += $(tests_prov_psm_librig_la_SOURCES)
tests_prov_psm_librig_la_SOURCES = tests/prov/psm/rig.cpp tests/prov/psm/sim_wire.cpp
core_test_libraries = tests/prov/psm/librig.la prov/libcore.la $(CRITERION_LIBS)

separate += tests/prov/ofi/memcheck.cpp tests/prov/ofi/threads.cpp
EXTRA_DIST += tests/prov/wire/verbs/guest

if HAVE_CRITERION
unit_tests += tests/prov/base/unit
tests_prov_base_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_base_unit_SOURCES = tests/prov/base/all.cpp

unit_tests += tests/prov/packet/unit
tests_prov_packet_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_packet_unit_SOURCES = tests/prov/packet/all.cpp

unit_tests += tests/prov/wire/unit
tests_prov_wire_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_wire_unit_SOURCES = tests/prov/wire/all.cpp

unit_tests += tests/prov/hfi/unit
tests_prov_hfi_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_hfi_unit_SOURCES = tests/prov/hfi/all.cpp

unit_tests += tests/prov/transport/unit
tests_prov_transport_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_transport_unit_SOURCES = tests/prov/transport/all.cpp

# shortage.cpp stands in front of operator new and operator new[].
shortage_ldflags = -Wl,--wrap=_Znwm,--wrap=_Znam
separate += tests/prov/psm/shortage.cpp

unit_tests += tests/prov/psm/unit
tests_prov_psm_unit_LDADD = $(core_test_libraries)
tests_prov_psm_unit_LDFLAGS = $(AM_LDFLAGS) $(shortage_ldflags)
tests_prov_psm_unit_SOURCES = tests/prov/psm/shortage.cpp
nodist_tests_prov_psm_unit_SOURCES = tests/prov/psm/all.cpp

# The whole provider in virtual time. It notes whose each socket is, so that it can kill a process.
unit_tests += tests/prov/simulation/unit
tests_prov_simulation_unit_LDADD = tests/prov/psm/librig.la prov/libofi.la $(CRITERION_LIBS)
tests_prov_simulation_unit_LDFLAGS = $(AM_LDFLAGS) $(shortage_ldflags) \
	-Wl,--wrap=socket,--wrap=accept4
tests_prov_simulation_unit_SOURCES = tests/prov/psm/shortage.cpp
nodist_tests_prov_simulation_unit_SOURCES = tests/prov/simulation/all.cpp

unit_tests += tests/prov/coll/unit
tests_prov_coll_unit_LDADD = $(core_test_libraries)
nodist_tests_prov_coll_unit_SOURCES = tests/prov/coll/all.cpp

unit_tests += tests/prov/cxl/unit
tests_prov_cxl_unit_LDADD = $(cxl_libraries) $(CRITERION_LIBS)
nodist_tests_prov_cxl_unit_SOURCES = tests/prov/cxl/all.cpp

if HAVE_VERBS
unit_tests += tests/prov/wire/verbs/unit
tests_prov_wire_verbs_unit_LDADD = prov/wire/libverbs.la prov/libcore.la $(CRITERION_LIBS)
tests_prov_wire_verbs_unit_SOURCES = tests/prov/wire/verbs/port.cpp
endif

if HAVE_SECCOMP
api_tests += tests/prov/ofi/api
tests_prov_ofi_api_LDADD = $(api_libraries) $(CRITERION_LIBS)
tests_prov_ofi_api_SOURCES = tests/support/scenario.cpp
nodist_tests_prov_ofi_api_SOURCES = tests/prov/ofi/all.cpp

api_tests += tests/prov/ofi/faults/api
tests_prov_ofi_faults_api_LDADD = $(api_libraries) $(CRITERION_LIBS)
tests_prov_ofi_faults_api_SOURCES = tests/support/scenario.cpp
nodist_tests_prov_ofi_faults_api_SOURCES = tests/prov/ofi/faults/all.cpp

# Criterion crashes under ThreadSanitizer, so this is a plain program.
api_tests += tests/prov/ofi/api-threads
tests_prov_ofi_api_threads_LDADD = $(api_libraries)
tests_prov_ofi_api_threads_SOURCES = tests/prov/ofi/threads.cpp

check_PROGRAMS += tests/prov/ofi/memcheck
tests_prov_ofi_memcheck_LDADD = $(api_libraries)
tests_prov_ofi_memcheck_SOURCES = tests/prov/ofi/memcheck.cpp

api_tests += tests/prov/accel/api
tests_prov_accel_api_LDADD = $(api_libraries) prov/cxl/libdevice.la prov/libcore.la $(CRITERION_LIBS)
tests_prov_accel_api_SOURCES = tests/support/scenario.cpp
nodist_tests_prov_accel_api_SOURCES = tests/prov/accel/all.cpp
EXTRA_tests_prov_accel_api_DEPENDENCIES = util/accel/softhfi-accel tests/prov/accel/example_device \
	tests/prov/accel/hasty_device

check_PROGRAMS += tests/prov/accel/example_device
tests_prov_accel_example_device_LDADD = prov/cxl/libsofthfi-device.la
tests_prov_accel_example_device_SOURCES = examples/cxl_device.c

check_PROGRAMS += tests/prov/accel/hasty_device
tests_prov_accel_hasty_device_LDADD = prov/cxl/libsofthfi-device.la
tests_prov_accel_hasty_device_SOURCES = tests/prov/accel/hasty_device.c

tests/util/softhfi/libfabric.log: tests/prov/ofi/api

$(addsuffix .log,$(api_tests)): prov/libsofthfi-fi.la

# The verbs wire needs a device, so guest.bats runs this program in an emulated machine.
if HAVE_VERBS
check_PROGRAMS += tests/prov/wire/verbs/api
tests_prov_wire_verbs_api_LDADD = $(api_libraries) $(CRITERION_LIBS)
tests_prov_wire_verbs_api_SOURCES = tests/support/scenario.cpp tests/prov/wire/verbs/wire.cpp
if HAVE_MPI
bats_tests += tests/prov/wire/verbs/guest.bats
tests/prov/wire/verbs/guest.log: $(addprefix tests/prov/,ofi/api ofi/faults/api wire/verbs/api)
endif
endif

# Optimising these tests' own bodies would take longer than running them.
$(addprefix tests/prov/,ofi/all.o ofi/faults/all.o ofi/memcheck.o ofi/threads.o \
	accel/all.o wire/verbs/wire.o): \
	override CXXFLAGS += -O0
endif
endif

include tests/prov/clients/rdmacm.mk
