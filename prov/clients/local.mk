# What softhfi run preloads to mend faults of the MPIs. It lies beside the provider, where libfabric
# ignores it for its name. It enters programs that have no sanitizer, so it never has one.
provider_LTLIBRARIES += prov/libsofthfi-mpi.la
prov_libsofthfi_mpi_la_LDFLAGS = -module -avoid-version -no-undefined -Wl,-z,defs
prov_libsofthfi_mpi_la_LIBADD = -ldl
prov_libsofthfi_mpi_la_SOURCES = prov/clients/mpi/dynamic_window.c \
	prov/clients/mpi/finalize.c prov/clients/mpi/library.c \
	prov/clients/mpi/mpich.c prov/clients/mpi/open_mpi.c prov/clients/mpi/start.c \
	prov/clients/mpi/synchronous.c prov/clients/mpi/window.c prov/clients/mpi/yield.c
$(addprefix prov/,libsofthfi-mpi.la): override CFLAGS += -fno-sanitize=all

# What gives an MPI program the virtual time of a modelled fabric.
provider_LTLIBRARIES += prov/libsofthfi-clock.la
prov_libsofthfi_clock_la_LDFLAGS = $(prov_libsofthfi_mpi_la_LDFLAGS)
prov_libsofthfi_clock_la_CFLAGS = $(AM_CFLAGS) -fexceptions
prov_libsofthfi_clock_la_LIBADD = -ldl
prov_libsofthfi_clock_la_SOURCES = prov/clients/clock/adapter.c prov/clients/clock/calls.c \
	prov/clients/clock/clocks.c prov/clients/clock/life.c prov/clients/clock/locality.c \
	prov/clients/clock/sleeps.c prov/clients/clock/repeats.c prov/clients/clock/threads.c \
	prov/clients/clock/timeouts.c prov/clients/mpi/library.c
$(addprefix prov/,libsofthfi-clock.la): override CFLAGS += -fno-sanitize=all

# The PML has a directory of its own, since libfabric would take its name for a provider's.
if HAVE_PML
prov_libsofthfi_mpi_la_SOURCES += prov/clients/mpi/pml_choice.c
pmldir = $(pkglibdir)
pml_LTLIBRARIES = prov/clients/ompi/mca_pml_softhfi.la
prov_clients_ompi_mca_pml_softhfi_la_CFLAGS = $(AM_CFLAGS) $(PML_CFLAGS)
prov_clients_ompi_mca_pml_softhfi_la_LDFLAGS = $(prov_libsofthfi_mpi_la_LDFLAGS)
prov_clients_ompi_mca_pml_softhfi_la_LIBADD = $(MPI_LIBS) -lopen-pal $(FABRIC_LIBS)
prov_clients_ompi_mca_pml_softhfi_la_SOURCES = prov/clients/ompi/component.c \
	prov/clients/ompi/endpoint.c prov/clients/ompi/layout.c prov/clients/ompi/peer.c \
	prov/clients/ompi/probe.c prov/clients/ompi/progress.c prov/clients/ompi/receive.c \
	prov/clients/ompi/request.c prov/clients/ompi/send.c
$(addprefix prov/clients/ompi/,mca_pml_softhfi.la): override CFLAGS += -fno-sanitize=all
endif

# What `softhfi run --verbs` preloads: libibverbs' functions, on libfabric. It loads libfabric
# itself, so those flags only tell the loader where that is.
if HAVE_VERBS
provider_LTLIBRARIES += prov/libsofthfi-verbs.la
prov_libsofthfi_verbs_la_CXXFLAGS = $(message_path_flags)
prov_libsofthfi_verbs_la_LDFLAGS = -module -avoid-version -no-undefined -Wl,-z,nodelete \
	-Wl,--version-script=$(top_srcdir)/prov/clients/verbs/exports.map
prov_libsofthfi_verbs_la_LIBADD = -ldl $(FABRIC_LIBS)
nodist_prov_libsofthfi_verbs_la_SOURCES = prov/clients/verbs/all.cpp
if HAVE_RDMACM
nodist_prov_libsofthfi_verbs_la_SOURCES += prov/clients/rdmacm/all.cpp
endif
endif
EXTRA_DIST += prov/clients/verbs/exports.map
