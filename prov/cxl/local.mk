# The three parts of CXL. Whatever links the host's or the device's also links libcore.
noinst_LTLIBRARIES += prov/cxl/liblink.la prov/cxl/libhost.la prov/cxl/libdevice.la
prov_cxl_liblink_la_CPPFLAGS = $(AM_CPPFLAGS) $(ISAL_CFLAGS)
prov_cxl_liblink_la_LIBADD = $(ISAL_LIBS)
nodist_prov_cxl_liblink_la_SOURCES = prov/cxl/link/all.cpp
batched += \
	prov/cxl/link/arbiter.hpp \
	prov/cxl/link/boundary.hpp \
	prov/cxl/link/connection.cpp \
	prov/cxl/link/connection.hpp \
	prov/cxl/link/doorbells.hpp \
	prov/cxl/link/driver.cpp \
	prov/cxl/link/driver.hpp \
	prov/cxl/link/fifo.hpp \
	prov/cxl/link/flit.hpp \
	prov/cxl/link/io.hpp \
	prov/cxl/link/link.cpp \
	prov/cxl/link/link.hpp \
	prov/cxl/link/outbox.hpp \
	prov/cxl/link/packing.cpp \
	prov/cxl/link/packing.hpp \
	prov/cxl/link/protocol.cpp \
	prov/cxl/link/protocol.hpp \
	prov/cxl/link/retry.cpp \
	prov/cxl/link/retry.hpp

prov_cxl_libhost_la_LIBADD = prov/cxl/liblink.la
nodist_prov_cxl_libhost_la_SOURCES = prov/cxl/host/all.cpp
batched += \
	prov/cxl/host/claims.cpp \
	prov/cxl/host/claims.hpp \
	prov/cxl/host/home_agent.cpp \
	prov/cxl/host/home_agent.hpp \
	prov/cxl/host/memory_port.cpp \
	prov/cxl/host/memory_port.hpp \
	prov/cxl/host/page_guard.cpp \
	prov/cxl/host/page_guard.hpp \
	prov/cxl/host/port.cpp \
	prov/cxl/host/port.hpp \
	prov/cxl/host/region.cpp \
	prov/cxl/host/region.hpp \
	prov/cxl/host/snoop_filter.hpp \
	prov/cxl/host/tally.cpp \
	prov/cxl/host/tally.hpp \
	prov/cxl/host/trace.cpp \
	prov/cxl/host/trace.hpp

prov_cxl_libdevice_la_LIBADD = prov/cxl/liblink.la
nodist_prov_cxl_libdevice_la_SOURCES = prov/cxl/device/all.cpp
batched += \
	prov/cxl/device/api.cpp \
	prov/cxl/device/cache.cpp \
	prov/cxl/device/cache.hpp \
	prov/cxl/device/config_space.cpp \
	prov/cxl/device/config_space.hpp \
	prov/cxl/device/device.cpp \
	prov/cxl/device/device.hpp \
	prov/cxl/device/memory.cpp \
	prov/cxl/device/memory.hpp

# The device's part as users get it, with only the three files of libcore that it needs.
lib_LTLIBRARIES += prov/cxl/libsofthfi-device.la
prov_cxl_libsofthfi_device_la_CPPFLAGS = $(AM_CPPFLAGS)
prov_cxl_libsofthfi_device_la_LDFLAGS = -version-info 0:0:0 -no-undefined \
	-Wl,--version-script=$(top_srcdir)/prov/cxl/device/exports.map
prov_cxl_libsofthfi_device_la_LIBADD = prov/cxl/libdevice.la
prov_cxl_libsofthfi_device_la_SOURCES = prov/base/descriptor.cpp prov/base/mapping.cpp \
	prov/base/parcel.cpp
EXTRA_DIST += prov/cxl/device/exports.map

device_includedir = $(includedir)/softhfi
device_include_HEADERS = include/softhfi/device.h
extension_includedir = $(includedir)/rdma
extension_include_HEADERS = include/rdma/fi_ext_softhfi.h

# softhfi cxl. Its checks are a library, so that the tests can use their parts.
noinst_LTLIBRARIES += util/softhfi/cxl/libchecks.la
nodist_util_softhfi_cxl_libchecks_la_SOURCES = util/softhfi/cxl/all.cpp
batched += \
	util/softhfi/cxl/litmus.cpp \
	util/softhfi/cxl/litmus.hpp \
	util/softhfi/cxl/rig.cpp \
	util/softhfi/cxl/rig.hpp \
	util/softhfi/cxl/search.cpp \
	util/softhfi/cxl/search.hpp \
	util/softhfi/cxl/stress.cpp \
	util/softhfi/cxl/stress.hpp \
	util/softhfi/cxl/testbed.cpp \
	util/softhfi/cxl/testbed.hpp
cxl_libraries = util/softhfi/cxl/libchecks.la prov/accel/libhost.la prov/cxl/libdevice.la \
	prov/libcore.la

# It is built here so that it finds ../accel/softhfi-accel, as the provider does.
pkglibexec_PROGRAMS += prov/cxl/softhfi-cxl
prov_cxl_softhfi_cxl_LDADD = $(cxl_libraries)
prov_cxl_softhfi_cxl_SOURCES = \
	util/softhfi/cxl/check.cpp \
	util/softhfi/cxl/check.hpp \
	util/softhfi/cxl/figures.hpp \
	util/softhfi/cxl/main.cpp \
	util/softhfi/cxl/measure.cpp \
	util/softhfi/cxl/model.cpp
