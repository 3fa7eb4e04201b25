#pragma once

#include "util/tpacf/io/catalogue.hpp"
#include "util/tpacf/pairs/binning.hpp"

namespace softhfi::tpacf {

// Refuses a run's points once they spread wider than its periodic box, which may start anywhere.
// The engines would refuse them too, but only at the count that meets them, and not by name.
class BoxFit {
public:
    // Without a box, any points fit.
    explicit BoxFit(const std::optional<pairs::Vector> &box) : box_(box) {}

    // This throws Failure.
    void add(std::span<const Point> points, std::string_view name);

private:
    struct Range {
        double low = HUGE_VAL;
        double high = -HUGE_VAL;
    };

    std::optional<pairs::Vector> box_;
    std::array<Range, 3> ranges_; // of all the points so far
};

} // namespace softhfi::tpacf
