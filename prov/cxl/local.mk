# The three parts of CXL. Whatever links the host's or the device's also links libcore.
noinst_LTLIBRARIES += prov/cxl/liblink.la prov/cxl/libhost.la prov/cxl/libdevice.la
prov_cxl_liblink_la_LIBADD = $(ISAL_LIBS)
nodist_prov_cxl_liblink_la_SOURCES = prov/cxl/link/all.cpp

prov_cxl_libhost_la_LIBADD = prov/cxl/liblink.la
nodist_prov_cxl_libhost_la_SOURCES = prov/cxl/host/all.cpp

prov_cxl_libdevice_la_LIBADD = prov/cxl/liblink.la
nodist_prov_cxl_libdevice_la_SOURCES = prov/cxl/device/all.cpp

# The device's part as users get it, with only the files of libcore that it needs.
lib_LTLIBRARIES += prov/cxl/libsofthfi-device.la
prov_cxl_libsofthfi_device_la_LDFLAGS = -version-info 0:0:0 -no-undefined \
	-Wl,--version-script=$(top_srcdir)/prov/cxl/device/exports.map
prov_cxl_libsofthfi_device_la_LIBADD = prov/cxl/libdevice.la
prov_cxl_libsofthfi_device_la_SOURCES = prov/base/descriptor.cpp prov/base/mapping.cpp \
	prov/base/unix_message.cpp
EXTRA_DIST += prov/cxl/device/exports.map
