# Joining neighbouring stores into vectors makes the loads that follow them stall.
message_path_flags = $(AM_CXXFLAGS) -fno-tree-slp-vectorize $(INLINING)

# libcore is the whole stack below libfabric's objects, so that tests and tools can link it.
noinst_LTLIBRARIES += prov/libcore.la
prov_libcore_la_CXXFLAGS = $(message_path_flags)
prov_libcore_la_LIBADD = $(HWLOC_LIBS) $(ISAL_LIBS) $(SODIUM_LIBS)
nodist_prov_libcore_la_SOURCES = prov/base/all.cpp prov/packet/all.cpp prov/wire/all.cpp \
	prov/wire/fabric/all.cpp prov/hfi/all.cpp prov/transport/all.cpp prov/psm/all.cpp prov/coll/all.cpp

# The verbs wire stands apart, so that the programs that need only libcore do not load libibverbs.
noinst_LTLIBRARIES += prov/wire/libverbs.la
separate += prov/wire/verbs/absent.cpp
if HAVE_VERBS
prov_wire_libverbs_la_LIBADD = $(VERBS_LIBS)
nodist_prov_wire_libverbs_la_SOURCES = prov/wire/verbs/all.cpp
else
prov_wire_libverbs_la_SOURCES = prov/wire/verbs/absent.cpp
endif

# libfabric's objects are a library too, so that a simulation can hand them a host of its own.
noinst_LTLIBRARIES += prov/libofi.la
prov_libofi_la_CXXFLAGS = $(message_path_flags)
prov_libofi_la_LIBADD = prov/accel/libhost.la prov/wire/libverbs.la prov/libcore.la $(FABRIC_LIBS)
nodist_prov_libofi_la_SOURCES = prov/ofi/all.cpp

# The provider. It is never unloaded, since its fork handlers cannot be taken back.
providerdir = $(libdir)/libfabric
provider_LTLIBRARIES = prov/libsofthfi-fi.la
prov_libsofthfi_fi_la_LDFLAGS = -module -avoid-version -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/prov/ofi/exports.map
# libfabric says nothing of a provider that will not load. A sanitizer's symbols are the program's.
if !SANITIZED
prov_libsofthfi_fi_la_LDFLAGS += -Wl,-z,defs
endif
prov_libsofthfi_fi_la_LIBADD = prov/libofi.la
EXTRA_DIST += prov/ofi/exports.map
# It has no source of its own. This name only has Automake link it as C++.
prov_libsofthfi_fi_la_SOURCES =
nodist_EXTRA_prov_libsofthfi_fi_la_SOURCES = prov/none.cpp
