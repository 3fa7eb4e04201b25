#pragma once

#include "prov/cxl/host/home_agent.hpp"
#include "prov/cxl/link/link.hpp"

#include <string>

namespace softhfi::cxl {

// Counters by their public names, which softhfi_cxl(7) explains.
class CounterSet {
public:
    struct Counter {
        const char *name; // static
        uint64_t value;
    };

    void add(const char *name, uint64_t value);
    void add(const Link &link, const LinkSettings &settings); // the host's end
    void add(const HomeAgent &home);
    void add_efficiency(); // after all links

    // For another process: a name and a value on each line.
    [[nodiscard]] std::string to_text() const;
    static CounterSet from_text(const std::string &text);

    [[nodiscard]] uint64_t operator[](std::string_view name) const noexcept;
    [[nodiscard]] const std::vector<Counter> &counters() const noexcept { return counters_; }

private:
    std::vector<Counter> counters_;
};

} // namespace softhfi::cxl
