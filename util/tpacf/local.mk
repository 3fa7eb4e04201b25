# libtpacf is what needs neither libfabric nor MPI, so that tests can link it.
tpacf_cppflags = $(AM_CPPFLAGS) $(CFITSIO_CFLAGS) $(FMT_CFLAGS) $(SODIUM_CFLAGS) $(ZLIB_CFLAGS)
tpacf_cxxflags = $(AM_CXXFLAGS) -ffp-contract=off

noinst_LTLIBRARIES += util/tpacf/libtpacf.la
util_tpacf_libtpacf_la_CPPFLAGS = $(tpacf_cppflags)
util_tpacf_libtpacf_la_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_libtpacf_la_LIBADD = $(CFITSIO_LIBS) $(FMT_LIBS) $(SODIUM_LIBS) $(ZLIB_LIBS)
nodist_util_tpacf_libtpacf_la_SOURCES = util/tpacf/all.cpp
batched += \
	util/tpacf/bins.cpp \
	util/tpacf/bins.hpp \
	util/tpacf/catalogue.cpp \
	util/tpacf/catalogue.hpp \
	util/tpacf/checkpoint.cpp \
	util/tpacf/checkpoint.hpp \
	util/tpacf/columns.cpp \
	util/tpacf/columns.hpp \
	util/tpacf/counts.hpp \
	util/tpacf/cut.cpp \
	util/tpacf/cut.hpp \
	util/tpacf/digest.hpp \
	util/tpacf/edges_file.cpp \
	util/tpacf/edges_file.hpp \
	util/tpacf/estimator.cpp \
	util/tpacf/estimator.hpp \
	util/tpacf/failure.hpp \
	util/tpacf/files.cpp \
	util/tpacf/files.hpp \
	util/tpacf/fits_reader.cpp \
	util/tpacf/fits_reader.hpp \
	util/tpacf/input_file.cpp \
	util/tpacf/input_file.hpp \
	util/tpacf/plain_file.cpp \
	util/tpacf/plain_file.hpp \
	util/tpacf/plot.cpp \
	util/tpacf/plot.hpp \
	util/tpacf/pool.hpp \
	util/tpacf/record.cpp \
	util/tpacf/record.hpp \
	util/tpacf/regions.cpp \
	util/tpacf/regions.hpp \
	util/tpacf/scheduler.cpp \
	util/tpacf/scheduler.hpp \
	util/tpacf/selection.cpp \
	util/tpacf/selection.hpp \
	util/tpacf/settings.hpp \
	util/tpacf/survey.cpp \
	util/tpacf/survey.hpp \
	util/tpacf/table.cpp \
	util/tpacf/table.hpp \
	util/tpacf/text_comments.cpp \
	util/tpacf/text_comments.hpp \
	util/tpacf/text_delimiter.cpp \
	util/tpacf/text_delimiter.hpp \
	util/tpacf/text_layout.cpp \
	util/tpacf/text_layout.hpp \
	util/tpacf/text_line.cpp \
	util/tpacf/text_line.hpp \
	util/tpacf/text_reader.cpp \
	util/tpacf/text_reader.hpp \
	util/tpacf/text_stream.cpp \
	util/tpacf/text_stream.hpp \
	util/tpacf/text_units.cpp \
	util/tpacf/text_units.hpp \
	util/tpacf/words.cpp \
	util/tpacf/words.hpp

bin_PROGRAMS += util/tpacf/tpacf
util_tpacf_tpacf_CPPFLAGS = $(tpacf_cppflags) $(installed_directories) $(CLI11_CFLAGS) \
	$(FABRIC_CFLAGS) $(HWY_CFLAGS)
util_tpacf_tpacf_CXXFLAGS = $(tpacf_cxxflags)
util_tpacf_tpacf_LDADD = util/tpacf/libtpacf.la $(FABRIC_LIBS) $(HWY_LIBS)
util_tpacf_tpacf_SOURCES = \
	util/tpacf/accelerators.cpp \
	util/tpacf/accelerators.hpp \
	util/tpacf/cluster.cpp \
	util/tpacf/cluster.hpp \
	util/tpacf/dice.hpp \
	util/tpacf/fabric.cpp \
	util/tpacf/fabric.hpp \
	util/tpacf/main.cpp \
	util/tpacf/measure.cpp \
	util/tpacf/measure.hpp \
	util/tpacf/mock.cpp \
	util/tpacf/mock.hpp \
	util/tpacf/options.cpp \
	util/tpacf/options.hpp \
	util/tpacf/progress.cpp \
	util/tpacf/progress.hpp \
	util/tpacf/ranks.cpp \
	util/tpacf/ranks.hpp \
	util/tpacf/rungs.cpp \
	util/tpacf/rungs.hpp \
	util/tpacf/steps.cpp \
	util/tpacf/steps.hpp

if HAVE_MPI
util_tpacf_tpacf_CPPFLAGS += -DTPACF_MPI $(MPI_CFLAGS)
util_tpacf_tpacf_LDADD += $(MPI_LIBS)
lint_flags += -DTPACF_MPI
endif

# The provider's directory is compiled in, and configure may have changed it.
util/tpacf/tpacf-fabric.$(OBJEXT): Makefile
