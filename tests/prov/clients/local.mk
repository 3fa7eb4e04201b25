# Programs that link only libibverbs, and get their device from `softhfi run --verbs`.
if HAVE_VERBS
bats_tests += tests/prov/clients/verbs.bats

check_PROGRAMS += tests/prov/clients/rules/rules tests/prov/clients/unsupported
tests_prov_clients_rules_rules_LDADD = $(VERBS_LIBS)
nodist_tests_prov_clients_rules_rules_SOURCES = tests/prov/clients/rules/all.cpp
tests_prov_clients_unsupported_LDADD = $(VERBS_LIBS)
tests_prov_clients_unsupported_SOURCES = tests/prov/clients/unsupported.cpp

# Optimising these tests' own bodies would take longer than running them.
$(addprefix tests/prov/clients/,rules/all.o unsupported.o): override CXXFLAGS += -O0
endif
