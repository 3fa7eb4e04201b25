# One non-recursive build. Each part adds to these variables from its own local.mk.

ACLOCAL_AMFLAGS = -I build-aux/m4

warnings = -Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers $(WERROR)

# Our own headers are named by their path from the top of the tree, which Automake searches.
AM_CPPFLAGS = -I$(top_srcdir)/include $(dependency_cppflags)
dependency_cppflags = $(CFITSIO_CFLAGS) $(CLI11_CFLAGS) $(CRITERION_CFLAGS) $(FABRIC_CFLAGS) \
	$(FMT_CFLAGS) $(HWLOC_CFLAGS) $(HWY_CFLAGS) $(ISAL_CFLAGS) $(JSON_CFLAGS) $(MPI_CFLAGS) \
	$(OPENCL_CFLAGS) $(RDMACM_CFLAGS) $(SECCOMP_CFLAGS) $(SODIUM_CFLAGS) $(TOML_CFLAGS) \
	$(VERBS_CFLAGS) $(YAML_CFLAGS) $(ZLIB_CFLAGS)
AM_CFLAGS = -std=gnu17 -pthread -fvisibility=hidden $(warnings)
AM_CXXFLAGS = -std=c++20 -pthread -fvisibility=hidden -fvisibility-inlines-hidden $(warnings)
AM_LDFLAGS =

# For the code that looks for the rest of an installation. Its object must depend on Makefile.
installed_directories = -DSOFTHFI_BINDIR='"$(bindir)"' -DSOFTHFI_LIBDIR='"$(libdir)"' \
	-DSOFTHFI_PKGLIBEXECDIR='"$(pkglibexecdir)"' -DSOFTHFI_SCENARIODIR='"$(scenariodir)"'

bin_PROGRAMS =
pkglibexec_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
TESTS =

# The tarball has every source and test, whatever this build leaves out.
EXTRA_DIST = dev .ci/run .clang-format .clang-tidy .gitignore \
	$(shell cd $(top_srcdir) && find prov/ util/ tests/ ! -name all.cpp \
		\( -name '*.[ch]pp' -o -name '*.[ch]' -o -name '*.bats' -o -name '*.bash' \))
EXTRA_DIST += $(addprefix debian/,changelog control copyright docs lintian-overrides rules \
	source/format)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = softhfi.pc

softhfi_includedir = $(includedir)/softhfi
softhfi_include_HEADERS = include/softhfi/device.h include/softhfi/pairs.h
rdma_includedir = $(includedir)/rdma
rdma_include_HEADERS = include/rdma/fi_ext_softhfi.h

# Most of the time to compile a source goes on its headers, so a folder is compiled as one unit:
# FOLDER/all.cpp includes each of its .cpp files, less those that a fragment adds to `separate`.
# A new file needs no line in a fragment, but private names must differ within a folder.
# `./dev lint` checks that each file also compiles alone.
separate =
sources_in = $(patsubst $(top_srcdir)/%,%,$(sort $(wildcard $(1:%=$(top_srcdir)/%/*.cpp))))
CLEANFILES += $(shell find prov util tests -name all.cpp 2>/dev/null)
# The scratch file has the shell's pid in its name, since tests run several makes here at once.
%/all.cpp: $(top_srcdir)/% Makefile
	@$(MKDIR_P) $* && unit=$$(printf '#include "%s"\n' \
		$(filter-out $@ $(separate),$(call sources_in,$*))) && \
		if test "$$unit" != "$$(cat $@ 2>/dev/null)"; then echo "$$unit" >$@.$$$$ && mv $@.$$$$ $@; fi

include prov/local.mk
include prov/cxl/local.mk
include prov/accel/local.mk
include prov/clients/local.mk
include util/common/local.mk
include util/softhfi/local.mk
include util/fabric/local.mk
include util/cxl/local.mk
include util/accel/local.mk
include util/tpacf/local.mk
include man/local.mk
include tests/local.mk
