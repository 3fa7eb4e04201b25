# man/NAME.SECTION.md becomes the man page NAME(SECTION). A page needs only its line here.
manual =
manual += man/fi_softhfi.7
manual += man/softhfi.7
manual += man/softhfi_performance.7
manual += man/softhfi_fabric.7
manual += man/fi_softhfi_cxl.3
manual += man/softhfi-accel.1
manual += man/softhfi-cxl.1
manual += man/softhfi.1
manual += man/softhfi_cxl.7
manual += man/softhfi_device.3
manual += man/tpacf.1

EXTRA_DIST += $(manual:=.md)
CLEANFILES += $(manual)

if HAVE_LOWDOWN
man_MANS = $(manual)
endif

$(manual): %: %.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(LOWDOWN) -s -Tman --out-no-smarty \
		--parse-no-intraemph --parse-no-super \
		-M title=$(basename $(@F)) -M section=$(subst .,,$(suffix $@)) \
		-M source='$(PACKAGE_STRING)' -M volume='SoftHFI Manual' -o $@ $<
