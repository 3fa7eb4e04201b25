# man/NAME.SECTION.md becomes the man page NAME(SECTION).
manual = $(patsubst $(top_srcdir)/%.md,%,$(wildcard $(top_srcdir)/man/*.md))

EXTRA_DIST += $(manual:=.md) man/softhfi_cxl_time.svg man/tpacf.svg CHANGELOG.md CONTRIBUTING.md
CLEANFILES += $(manual)

examplesdir = $(docdir)/examples
dist_examples_DATA = examples/cxl_device.c examples/cxl_host.c examples/cxl_shared.c \
	examples/mpi_ring.c

if HAVE_LOWDOWN
man1_MANS = $(filter %.1,$(manual))
man3_MANS = $(filter %.3,$(manual))
man7_MANS = $(filter %.7,$(manual))
all-local: $(manual)
endif

$(manual): %: %.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(LOWDOWN) -s -Tman --out-no-smarty \
		--parse-no-intraemph --parse-no-super \
		-M title=$(basename $(@F)) -M section=$(subst .,,$(suffix $@)) \
		-M source='$(PACKAGE_STRING)' -M volume='SoftHFI Manual' -o $@ $<
