#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace softhfi {

enum class WireChoice : uint8_t { automatic, shm };

// What the user set through FI_SOFTHFI_* variables.
struct Parameters {
    WireChoice wire = WireChoice::automatic;
    std::string interface; // empty: choose one
    bool stats = false;
    std::string stats_path; // empty: stderr

    struct Definition {
        const char *name; // as libfabric knows it: "wire" for FI_SOFTHFI_WIRE
        const char *help;
        void (*parse)(Parameters &into, std::string_view text);

        [[nodiscard]] std::string variable() const;
    };
    static std::span<const Definition> definitions() noexcept;

    // Gives a parameter's text, or null if it is not set.
    using Lookup = std::function<const char *(const Definition &)>;

    // These throw an Error that names the variable, its value and what it accepts.
    static Parameters read(const Lookup &lookup);
    static Parameters from_environment();
};

} // namespace softhfi
