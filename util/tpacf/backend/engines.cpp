#include "util/tpacf/backend/engines.hpp"

#include "util/common/command_line.hpp"
#include "util/tpacf/failure.hpp"

#include <algorithm>

namespace softhfi::tpacf {

std::vector<AcceleratorChoice> engines_named(std::string_view list, std::string_view option) {
    constexpr size_t most_accelerators = 8;
    constexpr size_t most_threads = 4096;
    std::vector<AcceleratorChoice> choices;
    for (const std::string_view item : split(list, ',')) {
        const std::string_view engine = item.substr(0, item.find('/'));
        if (engine != "cpu" && engine != "reference" && engine != "opencl" &&
            !engine.starts_with("opencl:"))
            fail<UsageFailure>("{} takes cpu, opencl, opencl:N or reference, not {}", option,
                               excerpt(engine));
        choices.push_back({std::string(engine)});
        if (engine != item)
            choices.back().threads = static_cast<unsigned>(
                whole_number(fmt::format("{}'s /THREADS", option), item.substr(engine.size() + 1),
                             1, most_threads));
    }
    if (choices.empty() || choices.size() > most_accelerators)
        fail<UsageFailure>("{} takes at most {} accelerators, and at least one", option,
                           most_accelerators);
    const auto references = std::ranges::count(choices, "reference", &AcceleratorChoice::engine);
    if (references != 0 && references != std::ssize(choices))
        fail<UsageFailure>("the reference engine cannot share its work with another");
    return choices;
}

} // namespace softhfi::tpacf
