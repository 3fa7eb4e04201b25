#include "util/fabric/cli/output.hpp"

#include "prov/base/error.hpp"
#include "util/fabric/cli/options.hpp"

#include <fmt/format.h>
#include <set>

namespace softhfi::fabric {

void print(const std::string &text) {
    std::fwrite(text.data(), 1, text.size(), stdout);
    checked(std::ferror(stdout) != 0 ? -1 : std::fflush(stdout), "standard output");
}

void print_warning(const std::string &text) {
    static std::set<std::string> given; // variants share most of their file
    if (given.insert(text).second)
        std::fprintf(stderr, "softhfi: warning: %s\n", text.c_str());
}

void protect_input(const std::string &input, const std::string &svg) {
    if (!input.empty() && !svg.empty() && writes_over_input(svg, input))
        fail<UsageFailure>("--svg would overwrite {}", input);
}

} // namespace softhfi::fabric
