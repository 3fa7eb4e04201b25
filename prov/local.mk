# libcore is the whole stack below libfabric's objects, so that tests and tools can link it.
noinst_LTLIBRARIES += prov/libcore.la
prov_libcore_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
prov_libcore_la_LIBADD = $(HWLOC_LIBS)
prov_libcore_la_SOURCES = \
	prov/base/address.cpp \
	prov/base/address.hpp \
	prov/base/clock.hpp \
	prov/base/counters.hpp \
	prov/base/descriptor.cpp \
	prov/base/descriptor.hpp \
	prov/base/error.hpp \
	prov/base/gate.cpp \
	prov/base/gate.hpp \
	prov/base/io_list.cpp \
	prov/base/io_list.hpp \
	prov/base/list.hpp \
	prov/base/log.cpp \
	prov/base/log.hpp \
	prov/base/mapping.cpp \
	prov/base/mapping.hpp \
	prov/base/parameters.cpp \
	prov/base/parameters.hpp \
	prov/base/pool.hpp \
	prov/base/random.hpp \
	prov/base/ring.hpp \
	prov/base/service_thread.cpp \
	prov/base/service_thread.hpp \
	prov/base/statistics.cpp \
	prov/base/statistics.hpp \
	prov/base/topology.cpp \
	prov/base/topology.hpp \
	prov/packet/bits.hpp \
	prov/packet/header.hpp
