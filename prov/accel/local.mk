# The host's side of accelerators, with that of CXL: this is what the provider links.
noinst_LTLIBRARIES += prov/accel/libhost.la
prov_accel_libhost_la_CPPFLAGS = $(AM_CPPFLAGS) $(installed_directories)
prov_accel_libhost_la_LIBADD = prov/cxl/libhost.la -ldl
prov_accel_libhost_la_SOURCES = \
	prov/accel/host/accelerator.cpp \
	prov/accel/host/accelerator.hpp \
	prov/accel/host/process.cpp \
	prov/accel/host/process.hpp

# The directories are compiled in, and configure may have changed them.
prov/accel/host/libhost_la-process.lo: Makefile

# softhfi accel. It does not link libfabric, which is slow to load.
pkglibexec_PROGRAMS += prov/accel/softhfi-accel
prov_accel_softhfi_accel_LDADD = prov/accel/device/libpairs.la prov/cxl/libdevice.la prov/libcore.la
nodist_prov_accel_softhfi_accel_SOURCES = prov/accel/device/all.cpp
batched += \
	prov/accel/device/basic_kernels.cpp \
	prov/accel/device/kernel.hpp \
	prov/accel/device/main.cpp \
	prov/accel/device/pairs_kernel.cpp \
	prov/accel/device/registry.cpp \
	prov/accel/device/registry.hpp \
	prov/accel/device/server.cpp \
	prov/accel/device/server.hpp
