# The fabric model is a program of its own. The provider has only the port to it, in prov/wire.
noinst_LTLIBRARIES += util/fabric/libmodel.la
util_fabric_libmodel_la_LIBADD = util/common/libcommon.la $(ISAL_LIBS) $(TOML_LIBS)
nodist_util_fabric_libmodel_la_SOURCES = \
	util/fabric/config/all.cpp \
	util/fabric/driver/all.cpp \
	util/fabric/engine/all.cpp \
	util/fabric/link/all.cpp \
	util/fabric/manager/all.cpp \
	util/fabric/model/all.cpp \
	util/fabric/switch/all.cpp \
	util/fabric/topology/all.cpp \
	util/fabric/workload/all.cpp

# softhfi fabric, predict, calibrate, report and sim.
pkglibexec_PROGRAMS += util/fabric/softhfi-fabric
util_fabric_softhfi_fabric_LDADD = util/common/libcommand_line.la util/fabric/libmodel.la \
	prov/libcore.la
nodist_util_fabric_softhfi_fabric_SOURCES = util/fabric/calibrate/all.cpp util/fabric/cli/all.cpp \
	util/fabric/predict/all.cpp util/fabric/report/all.cpp

scenariodir = $(pkgdatadir)/scenarios
dist_scenario_DATA = $(wildcard $(top_srcdir)/util/fabric/scenarios/*.toml)

# In a build tree, the program finds the scenarios through this link.
EXTRA_util_fabric_softhfi_fabric_DEPENDENCIES = util/fabric/scenarios.link
CLEANFILES += util/fabric/scenarios.link
util/fabric/scenarios.link:
	$(AM_V_GEN)$(MKDIR_P) $(@D) && ln -sfn $(abs_top_srcdir)/util/fabric/scenarios $@
