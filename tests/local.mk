# The tests mirror prov/ and util/. Each folder's Criterion tests are one program: `unit` links the
# code itself, and `api` reaches the provider through libfabric, as an application does.

# A fragment names its Criterion programs, and its Bats files, which test whole programs.
unit_tests =
api_tests =
bats_tests =
check_PROGRAMS += $(unit_tests) $(api_tests)
TESTS += $(unit_tests) $(api_tests)
if HAVE_BATS
TESTS += $(bats_tests)
endif

# Every test speaks TAP, so that the summary counts cases rather than programs.
tap_driver = env AM_TAP_AWK='$(AWK)' $(top_srcdir)/tests/timed-driver \
	$(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
TEST_EXTENSIONS = .bats
LOG_DRIVER = $(tap_driver)
LOG_COMPILER = $(top_srcdir)/tests/criterion-tap
BATS_LOG_DRIVER = $(tap_driver)
BATS_LOG_COMPILER = $(BATS) --tap --print-output-on-failure --filter "$${SOFTHFI_TEST_NAME:-.}"
EXTRA_DIST += $(addprefix tests/,criterion-tap lint select summarise timed-driver)

# Criterion notices a leak only if the sanitizer aborts.
AM_TESTS_ENVIRONMENT = \
	export BUILD_DIR='$(abs_top_builddir)' SOURCE_DIR='$(abs_top_srcdir)'; \
	export FI_PROVIDER_PATH='$(abs_top_builddir)/prov/.libs' FI_SOFTHFI_IFACE=lo; \
	export ASAN_OPTIONS=abort_on_error=1 UBSAN_OPTIONS=abort_on_error=1:print_stacktrace=1;

# Jobs with more ranks than cores crawl beside a test that spins, so these two run last, and alone.
crowded_logs = tests/mpi/hosts.log tests/util/fabric/jobs.log
tests/mpi/hosts.log: | $(filter-out $(crowded_logs),$(TEST_LOGS))
tests/util/fabric/jobs.log: | $(filter-out tests/util/fabric/jobs.log,$(TEST_LOGS))

# Bats files run the product, and the programs that are built for them.
bats_logs = $(bats_tests:.bats=.log)
bats_programs = $(filter-out $(unit_tests) $(api_tests) %/api,$(test_programs))
$(bats_logs): | all-am $(bats_programs)

# check-some runs the tests in TESTS, and builds only what they need.
check-some:
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= check_LTLIBRARIES= \
		test_programs='$(check_PROGRAMS)'
list-tests:
	@printf '%s\n' $(TESTS)

# check-sanitized is what `./dev check` runs under ASan and UBSan: every Criterion program.
check-sanitized:
	@$(MAKE) $(AM_MAKEFLAGS) check-some TESTS='$(unit_tests) $(api_tests)'

# check-threads is what `./dev check` runs under ThreadSanitizer. GCC 12's cannot place its shadow
# memory under a kernel that randomises addresses widely, hence setarch.
check-threads:
	@$(MAKE) $(AM_MAKEFLAGS) check-TESTS check_PROGRAMS= check_LTLIBRARIES= \
		TESTS='$(filter tests/prov/ofi/api-threads,$(TESTS))' \
		LOG_COMPILER='env TSAN_OPTIONS=halt_on_error=1 setarch -R $(LOG_COMPILER)'

# The linters read every file with the same flags.
lint-flags:
	$(info $(DEFS) -I$(abs_top_srcdir) -I$(abs_top_srcdir)/include $(installed_directories) \
		$(dependency_cppflags))@:

.PHONY: check-sanitized check-some check-threads lint-flags list-tests

bats_tests += tests/harness.bats

include tests/support/local.mk
include tests/prov/local.mk
include tests/prov/clients/local.mk
include tests/util/local.mk
include tests/mpi/local.mk
include tests/fuzz/local.mk
include tests/install/local.mk
include tests/bench/local.mk
