# What softhfi run preloads to mend faults of the MPIs. It lies beside the provider, where libfabric
# ignores it for its name. It enters programs that have no sanitizer, so it never has one.
provider_LTLIBRARIES += prov/libsofthfi-mpi.la
prov_libsofthfi_mpi_la_LDFLAGS = -module -avoid-version -no-undefined -Wl,-z,defs
prov_libsofthfi_mpi_la_LIBADD = -ldl
prov_libsofthfi_mpi_la_SOURCES = prov/clients/mpi/library.c prov/clients/mpi/library.h \
	prov/clients/mpi/mpich.c prov/clients/mpi/open_mpi.c
$(addprefix prov/,libsofthfi-mpi.la): override CFLAGS += -fno-sanitize=all
