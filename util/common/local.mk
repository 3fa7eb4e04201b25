# What the programs share.
noinst_LTLIBRARIES += util/common/libcommon.la util/common/libinstallation.la
util_common_libcommon_la_LIBADD = util/common/libinstallation.la $(FMT_LIBS)
nodist_util_common_libcommon_la_SOURCES = util/common/all.cpp

# The directories are compiled in, and configure may have changed them.
separate += $(util_common_libinstallation_la_SOURCES)
util_common_libinstallation_la_CPPFLAGS = $(AM_CPPFLAGS) $(installed_directories)
util_common_libinstallation_la_SOURCES = util/common/installation.cpp
$(util_common_libinstallation_la_OBJECTS): Makefile

# The parser is apart from the rest, since it is slow to compile and the tests do not need it.
noinst_LTLIBRARIES += util/common/libcommand_line.la
separate += $(util_common_libcommand_line_la_SOURCES)
util_common_libcommand_line_la_SOURCES = util/common/command_line.cpp
