# One non-recursive build. Each part adds to these variables from a fragment of its own.

ACLOCAL_AMFLAGS = -I build-aux/m4

warnings = -Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers $(WERROR)

AM_CPPFLAGS = -I$(top_srcdir)/include -I$(top_srcdir)/prov -I$(top_srcdir)/util \
	-I$(top_srcdir)/tests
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
noinst_HEADERS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = dev .ci/run .clang-format .clang-tidy .gitignore tests/lint
TESTS =

EXTRA_DIST += $(addprefix debian/,changelog control copyright docs lintian-overrides rules \
	source/format)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = softhfi.pc

# Most of the time to compile a source goes on its headers, so a directory is compiled as one unit.
# A fragment lists its files in `batched`, and builds DIRECTORY/all.cpp as a nodist source. Private
# names must then differ within a directory.
batched =
EXTRA_DIST += $(batched)
CLEANFILES += $(addsuffix all.cpp,$(sort $(dir $(batched))))
# The scratch file has the shell's pid in its name, since tests run several makes here at once.
%/all.cpp: Makefile
	@$(MKDIR_P) $* && printf '#include "$(abs_top_srcdir)/%s"\n' \
		$(foreach file,$(filter %.cpp,$(batched)),$(if $(filter $*/,$(dir $(file))),$(file))) \
		>$@.$$$$ && if cmp -s $@.$$$$ $@; then rm $@.$$$$; else mv $@.$$$$ $@; fi

# Every test speaks TAP, so that the summary counts cases rather than programs. A test without an
# extension is a Criterion program.
tap_driver = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
TEST_EXTENSIONS = .bats
LOG_DRIVER = $(tap_driver)
LOG_COMPILER = $(top_srcdir)/tests/criterion-tap
BATS_LOG_DRIVER = $(tap_driver)
BATS_LOG_COMPILER = $(BATS) --tap --print-output-on-failure
EXTRA_DIST += tests/criterion-tap

# Criterion notices a leak only if the sanitizer aborts.
AM_TESTS_ENVIRONMENT = \
	export BUILD_DIR='$(abs_top_builddir)' SOURCE_DIR='$(abs_top_srcdir)'; \
	export FI_PROVIDER_PATH='$(abs_top_builddir)/prov/.libs' FI_SOFTHFI_IFACE=lo; \
	export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1;

# Jobs with more ranks than cores crawl beside a test that spins, so these two run last, and alone.
crowded_logs = tests/mpi/hosts.log tests/fabric/jobs.log
tests/mpi/hosts.log: | $(filter-out $(crowded_logs),$(TEST_LOGS))
tests/fabric/jobs.log: | $(filter-out tests/fabric/jobs.log,$(TEST_LOGS))

# check-unit builds and runs only the Criterion programs, less those that a fragment names here.
# It is what `./dev check` runs under the sanitizers.
unsanitized_tests = tests/api%
check-unit: $(BUILT_SOURCES)
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= \
		TESTS='$(filter-out %.bats $(unsanitized_tests),$(TESTS))'

# check-threads is what `./dev check` runs under ThreadSanitizer. GCC 12's cannot place its shadow
# memory under a kernel that randomises addresses widely, hence setarch.
check-threads: $(BUILT_SOURCES)
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= check_LTLIBRARIES= \
		TESTS='$(filter tests/api-threads,$(TESTS))' \
		LOG_COMPILER='env TSAN_OPTIONS=halt_on_error=1 setarch -R $(LOG_COMPILER)'

# clang-tidy reads every file with the same flags. A fragment adds any that its sources need.
lint_flags = $(DEFS) -I$(abs_top_builddir) $(installed_directories) \
	$(patsubst -I$(top_srcdir)/%,-I$(abs_top_srcdir)/%,$(AM_CPPFLAGS)) \
	$(FABRIC_CFLAGS) $(HWLOC_CFLAGS) $(ISAL_CFLAGS) $(SODIUM_CFLAGS) $(HWY_CFLAGS) \
	$(OPENCL_CFLAGS) $(CLI11_CFLAGS) $(FMT_CFLAGS) $(JSON_CFLAGS) $(TOML_CFLAGS) $(ZLIB_CFLAGS) \
	$(CFITSIO_CFLAGS) $(CRITERION_CFLAGS) $(MPI_CFLAGS)
lint-flags: $(BUILT_SOURCES)
	$(info $(lint_flags))@:

.PHONY: check-threads check-unit lint-flags

include prov/local.mk
include prov/cxl/local.mk
include prov/accel/local.mk
include prov/accel/device/pairs/local.mk
include prov/fabric/local.mk
include util/local.mk
include util/tpacf/local.mk
include man/local.mk
include tests/unit.mk
include tests/api.mk
include tests/bench.mk
include tests/command.mk
include tests/verbs.mk
include tests/cxl.mk
include tests/pairs.mk
include tests/tpacf.mk
include tests/fuzz.mk
include tests/fabric.mk
include tests/install.mk
