# The host's side of accelerators, with that of CXL. This is what the provider links.
noinst_LTLIBRARIES += prov/accel/libhost.la
prov_accel_libhost_la_CPPFLAGS = $(AM_CPPFLAGS) $(installed_directories)
prov_accel_libhost_la_LIBADD = prov/cxl/libhost.la -ldl
prov_accel_libhost_la_SOURCES = prov/accel/accelerator.cpp prov/accel/accelerator_view.cpp \
	prov/accel/attached_accelerator.cpp prov/accel/process.cpp

# The directories are compiled in, and configure may have changed them.
$(prov_accel_libhost_la_OBJECTS): Makefile
