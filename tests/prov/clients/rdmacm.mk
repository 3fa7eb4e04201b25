# These tests link Debian's librdmacm, as any program does, and rdmacm.bats preloads ours.
if HAVE_RDMACM
if HAVE_CRITERION
check_PROGRAMS += tests/prov/clients/rdmacm/api
tests_prov_clients_rdmacm_api_LDADD = $(RDMACM_LIBS) $(VERBS_LIBS) $(CRITERION_LIBS)
nodist_tests_prov_clients_rdmacm_api_SOURCES = tests/prov/clients/rdmacm/all.cpp
tests/prov/clients/rdmacm/all.o: override CXXFLAGS += -O0

bats_tests += tests/prov/clients/rdmacm.bats
tests/prov/clients/rdmacm.log: tests/prov/clients/rdmacm/api
endif
endif
