#include "prov/base/counters.hpp"
#include "prov/base/parameters.hpp"

#include <criterion/criterion.h>
#include <fstream>
#include <set>
#include <sstream>

namespace {

// The terms that a section of fi_softhfi(7) defines.
std::set<std::string> terms_under(const std::string &section) {
    const char *root = std::getenv("SOURCE_DIR");
    if (root == nullptr)
        cr_skip_test("SOURCE_DIR is not set");
    std::ifstream page(std::string(root) + "/man/fi_softhfi.7.md");
    std::set<std::string> terms;
    std::string heading;
    for (std::string line, before; std::getline(page, line); before = line) {
        heading = line.starts_with("# ") ? line.substr(2) : heading;
        if (heading != section || !line.starts_with(": "))
            continue;
        std::istringstream words(before);
        for (std::string gap, term;
             std::getline(words, gap, '`') && std::getline(words, term, '`');)
            terms.insert(term);
    }
    return terms;
}

} // namespace

Test(manual, it_has_exactly_the_parameters_that_the_code_reads) {
    std::set<std::string> variables;
    for (const softhfi::Parameters::Definition &parameter : softhfi::Parameters::definitions())
        variables.insert(parameter.variable());
    cr_expect(terms_under("PARAMETERS") == variables);
}

Test(manual, it_has_exactly_the_counters_that_the_code_keeps) {
    std::set<std::string> names;
    softhfi::Counters{}.for_each([&](const char *name, uint64_t) { names.insert(name); });
    cr_expect(terms_under("COUNTERS") == names);
}
