#pragma once

#include "tests/util/tpacf/memory_file.hpp"
#include "util/tpacf/estimate/settings.hpp"
#include "util/tpacf/stats/rng.hpp"

#include <fmt/format.h>
#include <list>

namespace softhfi::tpacf {

struct Galaxy {
    double ra, dec;
    double weight = 1;
    int patch = 0;
};
using Galaxies = std::vector<Galaxy>;

// Points spread evenly over a square near the equator, given its corner and side in degrees.
inline Galaxies square_field(Rng &rng, size_t count, double ra = 30, double dec = -1,
                             double side = 2) {
    Galaxies field;
    while (field.size() < count)
        field.push_back({rng.between(ra, ra + side), rng.between(dec, dec + side)});
    return field;
}

inline Galaxies joined(Galaxies first, const Galaxies &second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

// The settings of a weighted run, and the files that they name.
class MockRun {
public:
    MockRun &with(Role role, const Galaxies &galaxies) {
        std::string text = "ra\tdec\tw\tpatch\n";
        for (const auto &[ra, dec, weight, patch] : galaxies)
            text += fmt::format("{}\t{}\t{}\t{}\n", ra, dec, weight, patch);
        settings.files[role].push_back(files_.emplace_back(text).path());
        settings.readings[role].weights = {"w"};
        return *this;
    }

    MockRun &labelled() {
        for (Reading &reading : settings.readings)
            reading.patches = "patch";
        return *this;
    }

    Settings settings;

private:
    std::list<MemoryFile> files_;
};

} // namespace softhfi::tpacf
