# The timed model and the checks are a library, so that the tests can use their parts.
noinst_LTLIBRARIES += util/cxl/libchecks.la
nodist_util_cxl_libchecks_la_SOURCES = util/cxl/model/all.cpp util/cxl/verify/all.cpp
cxl_libraries = util/cxl/libchecks.la util/common/libcommon.la prov/accel/libhost.la \
	prov/cxl/libdevice.la prov/libcore.la

# softhfi cxl.
pkglibexec_PROGRAMS += util/cxl/softhfi-cxl
util_cxl_softhfi_cxl_LDADD = util/common/libcommand_line.la $(cxl_libraries)
nodist_util_cxl_softhfi_cxl_SOURCES = util/cxl/cli/all.cpp
