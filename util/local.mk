bin_PROGRAMS += util/softhfi/softhfi
util_softhfi_softhfi_CPPFLAGS = $(AM_CPPFLAGS) $(installed_directories) $(CLI11_CFLAGS) \
	$(FABRIC_CFLAGS) $(FMT_CFLAGS) $(JSON_CFLAGS) $(SODIUM_CFLAGS)
util_softhfi_softhfi_LDADD = prov/wire/libverbs.la prov/libcore.la $(FMT_LIBS) $(SODIUM_LIBS) -ldl
nodist_util_softhfi_softhfi_SOURCES = util/softhfi/all.cpp
batched += \
	util/softhfi/census.cpp \
	util/softhfi/census.hpp \
	util/softhfi/diagnosis.cpp \
	util/softhfi/diagnosis.hpp \
	util/softhfi/environment.cpp \
	util/softhfi/environment.hpp \
	util/softhfi/info.cpp \
	util/softhfi/info.hpp \
	util/softhfi/inspect.cpp \
	util/softhfi/inspect.hpp \
	util/softhfi/installation.cpp \
	util/softhfi/installation.hpp \
	util/softhfi/job_key.cpp \
	util/softhfi/job_key.hpp \
	util/softhfi/job_statistics.cpp \
	util/softhfi/job_statistics.hpp \
	util/softhfi/json.hpp \
	util/softhfi/main.cpp \
	util/softhfi/process.cpp \
	util/softhfi/process.hpp \
	util/softhfi/run.cpp \
	util/softhfi/run.hpp \
	util/softhfi/subcommands.hpp \
	util/softhfi/text_table.cpp \
	util/softhfi/text_table.hpp \
	util/softhfi/top.cpp \
	util/softhfi/top.hpp

# The directories are compiled in, and configure may have changed them.
util/softhfi/softhfi-all.$(OBJEXT): Makefile
