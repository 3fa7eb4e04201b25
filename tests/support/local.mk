# What the API tests and the benchmarks share. scenario.cpp needs Criterion, so tests add it alone.
separate += tests/support/scenario.cpp
api_libraries = tests/support/libsupport.la $(FABRIC_LIBS)

if HAVE_SECCOMP
check_LTLIBRARIES += tests/support/libsupport.la
tests_support_libsupport_la_LIBADD = $(FABRIC_LIBS) $(SECCOMP_LIBS)
nodist_tests_support_libsupport_la_SOURCES = tests/support/all.cpp
endif
