# The model is in a program of its own. The provider has only the port to it, in prov/wire.
noinst_LTLIBRARIES += prov/fabric/libfabricmodel.la
prov_fabric_libfabricmodel_la_CPPFLAGS = $(AM_CPPFLAGS) $(FMT_CFLAGS) $(ISAL_CFLAGS) $(TOML_CFLAGS)
prov_fabric_libfabricmodel_la_LIBADD = $(FMT_LIBS) $(ISAL_LIBS) $(TOML_LIBS)
prov_fabric_libfabricmodel_la_SOURCES = \
	prov/fabric/device/node.cpp \
	prov/fabric/device/node.hpp \
	prov/fabric/device/smp.hpp \
	prov/fabric/device/switch.cpp \
	prov/fabric/device/switch.hpp
nodist_prov_fabric_libfabricmodel_la_SOURCES = \
	prov/fabric/all.cpp \
	prov/fabric/link/all.cpp \
	prov/fabric/manager/all.cpp \
	prov/fabric/plan/all.cpp
batched += \
	prov/fabric/arena.hpp \
	prov/fabric/events.cpp \
	prov/fabric/events.hpp \
	prov/fabric/fabric.cpp \
	prov/fabric/fabric.hpp \
	prov/fabric/gateway.cpp \
	prov/fabric/gateway.hpp \
	prov/fabric/link/counters.hpp \
	prov/fabric/link/engine.hpp \
	prov/fabric/link/hardware.hpp \
	prov/fabric/link/lanes.hpp \
	prov/fabric/link/ltp.cpp \
	prov/fabric/link/ltp.hpp \
	prov/fabric/link/port.cpp \
	prov/fabric/link/port.hpp \
	prov/fabric/link/replay.cpp \
	prov/fabric/link/replay.hpp \
	prov/fabric/link/sideband.hpp \
	prov/fabric/link/slots.hpp \
	prov/fabric/link/transmitter.cpp \
	prov/fabric/link/transmitter.hpp \
	prov/fabric/manager/credit_loops.cpp \
	prov/fabric/manager/manager.cpp \
	prov/fabric/manager/manager.hpp \
	prov/fabric/manager/routing.cpp \
	prov/fabric/manager/routing.hpp \
	prov/fabric/manager/torus.cpp \
	prov/fabric/manager/torus.hpp \
	prov/fabric/packet.cpp \
	prov/fabric/packet.hpp \
	prov/fabric/packet_workload.cpp \
	prov/fabric/plan/commands.cpp \
	prov/fabric/plan/fabric_file.cpp \
	prov/fabric/plan/generators.cpp \
	prov/fabric/plan/generators.hpp \
	prov/fabric/plan/ibnetdiscover.cpp \
	prov/fabric/plan/ibnetdiscover.hpp \
	prov/fabric/plan/plan.hpp \
	prov/fabric/plan/policy.cpp \
	prov/fabric/plan/section.hpp \
	prov/fabric/plan/settings.cpp \
	prov/fabric/plan/settings.hpp \
	prov/fabric/plan/text.cpp \
	prov/fabric/plan/text.hpp \
	prov/fabric/plan/topology.cpp \
	prov/fabric/plan/topology.hpp \
	prov/fabric/plan/topology_section.cpp \
	prov/fabric/plan/topology_section.hpp \
	prov/fabric/refuse.hpp \
	prov/fabric/simulation.cpp \
	prov/fabric/simulation.hpp \
	prov/fabric/store.hpp \
	prov/fabric/ticks.hpp

scenariodir = $(pkgdatadir)/scenarios
dist_scenario_DATA = \
	scenarios/bandwidth.toml \
	scenarios/bit-errors.toml \
	scenarios/buffers.toml \
	scenarios/congestion.toml \
	scenarios/multicast.toml \
	scenarios/partitions.toml \
	scenarios/preemption.toml \
	scenarios/reroute.toml \
	scenarios/routing.toml \
	scenarios/shares.toml \
	scenarios/torus.toml \
	scenarios/virtual-lanes.toml \
	scenarios/wide-lids.toml

pkglibexec_PROGRAMS += util/softhfi/fabric/softhfi-fabric
util_softhfi_fabric_softhfi_fabric_CPPFLAGS = $(AM_CPPFLAGS) $(installed_directories) $(FMT_CFLAGS) \
	$(JSON_CFLAGS)
util_softhfi_fabric_softhfi_fabric_LDADD = prov/fabric/libfabricmodel.la prov/libcore.la
util_softhfi_fabric_softhfi_fabric_SOURCES = util/softhfi/process.cpp util/softhfi/text_table.cpp
nodist_util_softhfi_fabric_softhfi_fabric_SOURCES = util/softhfi/fabric/all.cpp
batched += \
	util/softhfi/fabric/commands.hpp \
	util/softhfi/fabric/main.cpp \
	util/softhfi/fabric/options.cpp \
	util/softhfi/fabric/options.hpp \
	util/softhfi/fabric/output.cpp \
	util/softhfi/fabric/output.hpp \
	util/softhfi/fabric/psm_workload.cpp \
	util/softhfi/fabric/psm_workload.hpp \
	util/softhfi/fabric/query.cpp \
	util/softhfi/fabric/query.hpp \
	util/softhfi/fabric/report.cpp \
	util/softhfi/fabric/report.hpp \
	util/softhfi/fabric/report_command.cpp \
	util/softhfi/fabric/serve_commands.cpp \
	util/softhfi/fabric/server.cpp \
	util/softhfi/fabric/server.hpp \
	util/softhfi/fabric/sim_command.cpp \
	util/softhfi/fabric/sources.cpp \
	util/softhfi/fabric/sources.hpp \
	util/softhfi/fabric/svg.cpp \
	util/softhfi/fabric/svg.hpp \
	util/softhfi/fabric/tables.cpp \
	util/softhfi/fabric/tables.hpp

util/softhfi/fabric/softhfi_fabric-all.$(OBJEXT): Makefile

# In a build tree, the program finds the scenarios beside itself.
EXTRA_util_softhfi_fabric_softhfi_fabric_DEPENDENCIES = util/softhfi/fabric/scenarios
CLEANFILES += util/softhfi/fabric/scenarios
util/softhfi/fabric/scenarios:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sfn $(abs_top_srcdir)/scenarios $@
