# The pair-counting kernel. A fused multiply and add would round differently from engine to engine.
noinst_LTLIBRARIES += prov/accel/device/libpairs.la
prov_accel_device_libpairs_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS) $(HWY_CFLAGS) \
	$(OPENCL_CFLAGS)
prov_accel_device_libpairs_la_CXXFLAGS = $(AM_CXXFLAGS) -ffp-contract=off -fno-math-errno
prov_accel_device_libpairs_la_LIBADD = $(HWLOC_LIBS) $(HWY_LIBS) $(OPENCL_LIBS)
prov_accel_device_libpairs_la_SOURCES = \
	prov/accel/device/pairs/halve.cpp \
	prov/accel/device/pairs/leaves.cpp
nodist_prov_accel_device_libpairs_la_SOURCES = prov/accel/device/pairs/all.cpp
batched += \
	prov/accel/device/pairs/array.hpp \
	prov/accel/device/pairs/cpu_engine.cpp \
	prov/accel/device/pairs/engine.cpp \
	prov/accel/device/pairs/engine.hpp \
	prov/accel/device/pairs/geometry.hpp \
	prov/accel/device/pairs/halve.hpp \
	prov/accel/device/pairs/kernel.cpp \
	prov/accel/device/pairs/kernel.hpp \
	prov/accel/device/pairs/leaves.hpp \
	prov/accel/device/pairs/opencl_engine.hpp \
	prov/accel/device/pairs/order.cpp \
	prov/accel/device/pairs/order.hpp \
	prov/accel/device/pairs/point_set.hpp \
	prov/accel/device/pairs/prefault.hpp \
	prov/accel/device/pairs/reference_engine.cpp \
	prov/accel/device/pairs/sweep.cpp \
	prov/accel/device/pairs/sweep.hpp \
	prov/accel/device/pairs/tally.hpp \
	prov/accel/device/pairs/team.cpp \
	prov/accel/device/pairs/team.hpp \
	prov/accel/device/pairs/tree.cpp \
	prov/accel/device/pairs/tree.hpp \
	prov/accel/device/pairs/vectors.hpp \
	prov/accel/device/pairs/walk.cpp \
	prov/accel/device/pairs/walk.hpp

if HAVE_OPENCL
prov_accel_device_libpairs_la_SOURCES += \
	prov/accel/device/pairs/opencl_engine.cpp \
	prov/accel/device/pairs/opencl_source.hpp
else
prov_accel_device_libpairs_la_SOURCES += prov/accel/device/pairs/opencl_absent.cpp
endif

pairs_includedir = $(includedir)/softhfi
pairs_include_HEADERS = include/softhfi/pairs.h
