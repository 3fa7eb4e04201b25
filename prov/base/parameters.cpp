#include "base/parameters.hpp"

#include "base/address.hpp"
#include "base/error.hpp"

#include <array>
#include <cctype>
#include <cstdlib>

namespace softhfi {
namespace {

void parse_wire(Parameters &into, std::string_view text) {
    if (text == "auto")
        into.wire = WireChoice::automatic;
    else if (text == "shm")
        into.wire = WireChoice::shm;
    else
        throw Error(EINVAL, "expected auto or shm");
}

void parse_interface(Parameters &into, std::string_view text) {
    into.interface = text;
    interface_address(into.interface);
}

void parse_stats(Parameters &into, std::string_view text) {
    if (text.starts_with('/'))
        into.stats_path = text;
    else if (text != "0" && text != "1")
        throw Error(EINVAL, "expected 0, 1 or an absolute path");
    into.stats = text != "0";
}

constexpr std::array table{
    Parameters::Definition{"wire", "What carries the packets: auto or shm (default: auto)",
                           parse_wire},
    Parameters::Definition{"iface",
                           "The network interface whose IPv4 address names endpoints "
                           "(default: the first that is up, loopback last)",
                           parse_interface},
    Parameters::Definition{"stats",
                           "Write each endpoint's counters as it closes: 1 for stderr, or the "
                           "absolute path of a file to append to (default: 0)",
                           parse_stats},
};

} // namespace

std::string Parameters::Definition::variable() const {
    std::string result = "FI_SOFTHFI_";
    for (const unsigned char letter : std::string_view(name))
        result += static_cast<char>(std::toupper(letter));
    return result;
}

std::span<const Parameters::Definition> Parameters::definitions() noexcept {
    return table;
}

Parameters Parameters::read(const Lookup &lookup) {
    Parameters result;
    for (const Definition &definition : table) {
        const char *text = lookup(definition);
        if (text == nullptr || *text == '\0')
            continue;
        try {
            definition.parse(result, text);
        } catch (const Error &error) {
            throw Error(EINVAL, definition.variable() + "=" + text + ": " + error.what());
        }
    }
    return result;
}

Parameters Parameters::from_environment() {
    return read([](const Definition &which) { return std::getenv(which.variable().c_str()); });
}

} // namespace softhfi
