# softhfi accel, the accelerator's process. It does not link libfabric, which is slow to load.
pkglibexec_PROGRAMS += util/accel/softhfi-accel
util_accel_softhfi_accel_LDADD = util/accel/libpairs_kernel.la util/common/libcommand_line.la \
	util/common/libcommon.la prov/cxl/libdevice.la prov/libcore.la
nodist_util_accel_softhfi_accel_SOURCES = util/accel/all.cpp

# The kernel that wraps tpacf's pair counting is a library, so that the tests can call it.
noinst_LTLIBRARIES += util/accel/libpairs_kernel.la
separate += $(util_accel_libpairs_kernel_la_SOURCES)
util_accel_libpairs_kernel_la_CXXFLAGS = $(pairs_cxxflags)
util_accel_libpairs_kernel_la_LIBADD = util/tpacf/libopencl_engine.la util/tpacf/libpairs.la
util_accel_libpairs_kernel_la_SOURCES = util/accel/pairs_kernel.cpp
