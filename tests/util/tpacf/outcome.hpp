#pragma once

// What comes of reading a text as a catalogue.

#include "tests/util/tpacf/memory_file.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/catalogue.hpp"

#include <criterion/criterion.h>

namespace softhfi::tpacf {

inline Catalogue read_string(std::string_view text, const Reading &reading = {}) {
    return read_catalogue(MemoryFile(text).path(), reading);
}

// The points in degrees, or the failure.
inline std::string outcome_of(std::string_view text, const Reading &reading = {}) {
    try {
        std::string points;
        for (const Point &p : read_string(text, reading).points)
            points += fmt::format("({:.7g} {:.7g})",
                                  std::fmod(std::atan2(p.y, p.x) / degrees.radians() + 360, 360),
                                  std::asin(p.z) / degrees.radians());
        return points;
    } catch (const Failure &failure) {
        return failure.what();
    }
}

// `part` is all the points, or a part of the failure.
inline void expect_outcome(std::string_view text, std::string_view part,
                           const Reading &reading = {}) {
    const std::string outcome = outcome_of(text, reading);
    cr_expect(part.starts_with('(') ? outcome == part : outcome.find(part) != std::string::npos,
              "%s gives %s", excerpt(text).c_str(), outcome.c_str());
}

constexpr std::string_view two_points = "(187.5 -0.5)(345 12.25)";

} // namespace softhfi::tpacf
