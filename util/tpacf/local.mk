# A fused multiply and add would round differently from engine to engine.
tpacf_cxxflags = $(AM_CXXFLAGS) -ffp-contract=off
pairs_cxxflags = $(tpacf_cxxflags) -fno-math-errno

# Pair counting. Highway includes its sources again for each instruction set, so they stand alone.
noinst_LTLIBRARIES += util/tpacf/libpairs.la
separate += $(addprefix util/tpacf/pairs/,halve.cpp leaves.cpp opencl_absent.cpp opencl_engine.cpp)
util_tpacf_libpairs_la_CXXFLAGS = $(pairs_cxxflags)
util_tpacf_libpairs_la_LIBADD = $(HWLOC_LIBS) $(HWY_LIBS) $(OPENCL_LIBS)
nodist_util_tpacf_libpairs_la_SOURCES = util/tpacf/pairs/all.cpp
util_tpacf_libpairs_la_SOURCES = util/tpacf/pairs/halve.cpp util/tpacf/pairs/leaves.cpp
if HAVE_OPENCL
util_tpacf_libpairs_la_SOURCES += util/tpacf/pairs/opencl_engine.cpp
else
util_tpacf_libpairs_la_SOURCES += util/tpacf/pairs/opencl_absent.cpp
endif

# libtpacf is what needs neither libfabric nor MPI, so that tests can link it.
noinst_LTLIBRARIES += util/tpacf/libtpacf.la
util_tpacf_libtpacf_la_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_libtpacf_la_LIBADD = util/common/libcommon.la $(CFITSIO_LIBS) $(CSV_LIBS) \
	$(ICONV_LIBS) $(SODIUM_LIBS) $(YAML_LIBS) $(ZLIB_LIBS)
nodist_util_tpacf_libtpacf_la_SOURCES = util/tpacf/io/all.cpp util/tpacf/report/all.cpp \
	util/tpacf/stats/all.cpp
util_tpacf_libtpacf_la_SOURCES = util/tpacf/backend/scheduler.cpp

bin_PROGRAMS += util/tpacf/tpacf
separate += util/tpacf/backend/scheduler.cpp util/tpacf/steps/brute_force.cpp
util_tpacf_tpacf_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_tpacf_LDADD = util/common/libcommand_line.la util/tpacf/libtpacf.la $(FABRIC_LIBS) \
	$(HWY_LIBS)
nodist_util_tpacf_tpacf_SOURCES = util/tpacf/backend/all.cpp util/tpacf/cli/all.cpp \
	util/tpacf/run/all.cpp util/tpacf/steps/all.cpp
util_tpacf_tpacf_SOURCES = util/tpacf/steps/brute_force.cpp
if HAVE_MPI
util_tpacf_tpacf_LDADD += $(MPI_LIBS)
endif
