# The softhfi command, with run, top and info. Its other subcommands are programs of their own.
bin_PROGRAMS += util/softhfi/softhfi
util_softhfi_softhfi_LDADD = util/common/libcommand_line.la util/common/libcommon.la \
	prov/wire/libverbs.la prov/libcore.la -ldl
nodist_util_softhfi_softhfi_SOURCES = util/softhfi/all.cpp util/softhfi/info/all.cpp \
	util/softhfi/monitor/all.cpp util/softhfi/run/all.cpp
