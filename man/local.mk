# man/NAME.SECTION.md becomes the man page NAME(SECTION). A page needs only its line here.
manual =

EXTRA_DIST += $(manual:=.md)
CLEANFILES += $(manual)

if HAVE_LOWDOWN
man_MANS = $(manual)
endif

$(manual): %: %.md
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(LOWDOWN) -s -Tman --out-no-smarty \
		-M title=$(basename $(@F)) -M section=$(subst .,,$(suffix $@)) \
		-M source='$(PACKAGE_STRING)' -M volume='SoftHFI Manual' -o $@ $<
