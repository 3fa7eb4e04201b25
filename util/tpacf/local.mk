# A fused multiply and add would round differently from engine to engine.
tpacf_cxxflags = $(AM_CXXFLAGS) -ffp-contract=off
pairs_cxxflags = $(tpacf_cxxflags) -fno-math-errno

# Pair counting. Highway includes its sources again for each instruction set, so they stand alone.
noinst_LTLIBRARIES += util/tpacf/libpairs.la
separate += $(util_tpacf_libpairs_la_SOURCES)
util_tpacf_libpairs_la_CXXFLAGS = $(pairs_cxxflags)
util_tpacf_libpairs_la_LIBADD = $(FMT_LIBS) $(HWLOC_LIBS) $(HWY_LIBS)
nodist_util_tpacf_libpairs_la_SOURCES = util/tpacf/pairs/all.cpp
util_tpacf_libpairs_la_SOURCES = util/tpacf/pairs/halve.cpp util/tpacf/pairs/leaves.cpp \
	util/tpacf/pairs/neighbours.cpp

# The OpenCL engine is apart, so that the Python module loads without OpenCL.
noinst_LTLIBRARIES += util/tpacf/libopencl_engine.la
separate += $(addprefix util/tpacf/pairs/,opencl_absent.cpp opencl_engine.cpp opencl_space.cpp)
util_tpacf_libopencl_engine_la_CXXFLAGS = $(pairs_cxxflags)
util_tpacf_libopencl_engine_la_LIBADD = $(OPENCL_LIBS)
if HAVE_OPENCL
util_tpacf_libopencl_engine_la_SOURCES = util/tpacf/pairs/opencl_engine.cpp \
	util/tpacf/pairs/opencl_space.cpp
else
util_tpacf_libopencl_engine_la_SOURCES = util/tpacf/pairs/opencl_absent.cpp
endif

# The statistics that the command and the Python module share. They read no files.
noinst_LTLIBRARIES += util/tpacf/libestimate.la
util_tpacf_libestimate_la_CXXFLAGS = $(tpacf_cxxflags)
nodist_util_tpacf_libestimate_la_SOURCES = util/tpacf/estimate/all.cpp

# The Python module. It loads its library with ctypes, so one build serves every Python. setup.py
# builds the same folders for pip.
tpacf_packagedir = $(exec_prefix)/lib/python3/dist-packages/tpacf
tpacf_package = $(addprefix util/tpacf/python/tpacf/,__init__.py _bins.py _catalog.py _columns.py \
	_cosmology.py _counting.py _files.py _native.py _offload.py _plots.py _progress.py _regions.py \
	_results.py py.typed)
dist_tpacf_package_DATA = $(tpacf_package)
EXTRA_DIST += MANIFEST.in pyproject.toml setup.py
tpacf_package_LTLIBRARIES = util/tpacf/python/_library.la
util_tpacf_python__library_la_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_python__library_la_LDFLAGS = -module -avoid-version -no-undefined
util_tpacf_python__library_la_LIBADD = util/tpacf/libestimate.la util/tpacf/libpairs.la
nodist_util_tpacf_python__library_la_SOURCES = util/tpacf/library/all.cpp
util_tpacf_python__library_la_SOURCES = util/tpacf/python/interface.cpp

# The module as it is installed, for PYTHONPATH=BUILD/python.
noinst_DATA = python/tpacf/_library.so
CLEANFILES += $(addprefix python/tpacf/,*.py *.so py.typed tpacf-offload)
python/tpacf/_library.so: util/tpacf/python/_library.la $(tpacf_package)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		ln -sf $(addprefix $(abs_top_srcdir)/,$(tpacf_package)) $(@D) && \
		ln -sf ../../util/tpacf/tpacf-offload $(@D) && \
		cp -f --remove-destination util/tpacf/python/.libs/_library.so $@

# libtpacf is what needs neither libfabric nor MPI, so that tests can link it.
noinst_LTLIBRARIES += util/tpacf/libtpacf.la
util_tpacf_libtpacf_la_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_libtpacf_la_LIBADD = util/common/libcommon.la util/tpacf/libestimate.la \
	util/tpacf/libpairs.la $(CFITSIO_LIBS) $(CSV_LIBS) $(ICONV_LIBS) $(SODIUM_LIBS) $(YAML_LIBS) \
	$(ZLIB_LIBS)
nodist_util_tpacf_libtpacf_la_SOURCES = util/tpacf/io/all.cpp util/tpacf/report/all.cpp \
	util/tpacf/stats/all.cpp
util_tpacf_libtpacf_la_SOURCES = util/tpacf/backend/scheduler.cpp

# One process's accelerators. They need libfabric, but not MPI. They load it themselves, so its
# flags only tell the loader where it is. Each program links start.c, which makes it start sooner.
noinst_LTLIBRARIES += util/tpacf/libaccelerators.la
separate += $(util_tpacf_libaccelerators_la_SOURCES)
util_tpacf_libaccelerators_la_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_libaccelerators_la_SOURCES = util/tpacf/backend/accelerators.cpp \
	util/tpacf/backend/cxl_domain.cpp util/tpacf/backend/engines.cpp \
	util/tpacf/backend/libfabric.cpp
tpacf_offloading = util/tpacf/libaccelerators.la util/common/libcommand_line.la \
	util/tpacf/libtpacf.la -ldl $(FABRIC_LIBS)

# The module offloads through this program, to which it has a relative link.
pkglibexec_PROGRAMS += util/tpacf/tpacf-offload
util_tpacf_tpacf_offload_CFLAGS = $(AM_CFLAGS)
util_tpacf_tpacf_offload_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_tpacf_offload_LDADD = $(tpacf_offloading)
util_tpacf_tpacf_offload_SOURCES = util/tpacf/offload/main.cpp prov/clients/mpi/start.c
install-data-hook:
	ln -sfr '$(DESTDIR)$(pkglibexecdir)/tpacf-offload' '$(DESTDIR)$(tpacf_packagedir)'
uninstall-hook:
	rm -f '$(DESTDIR)$(tpacf_packagedir)/tpacf-offload'

bin_PROGRAMS += util/tpacf/tpacf
separate += util/tpacf/backend/scheduler.cpp util/tpacf/steps/brute_force.cpp
util_tpacf_tpacf_CFLAGS = $(AM_CFLAGS)
util_tpacf_tpacf_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_tpacf_LDADD = $(tpacf_offloading) $(HWY_LIBS)
nodist_util_tpacf_tpacf_SOURCES = util/tpacf/backend/all.cpp util/tpacf/cli/all.cpp \
	util/tpacf/run/all.cpp util/tpacf/steps/all.cpp
util_tpacf_tpacf_SOURCES = util/tpacf/steps/brute_force.cpp prov/clients/mpi/start.c
if HAVE_MPI
util_tpacf_tpacf_LDADD += $(MPI_LIBS)
endif
