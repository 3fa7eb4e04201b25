#pragma once

#include "util/common/command_line.hpp"
#include "util/tpacf/estimate/cosmology.hpp"
#include "util/tpacf/estimate/settings.hpp"

namespace softhfi::tpacf {

// --mode, and the options of the modes in three dimensions.
class SpaceOptions {
public:
    explicit SpaceOptions(CLI::App &app);

    // Call it once the settings have their readings. Throws UsageFailure.
    void finish(Settings &settings);

private:
    void add_geometry(CLI::App &app);
    void add_second_axis(CLI::App &app);
    void add_summaries(CLI::App &app);
    void check_modes() const;
    void choose_line_of_sight(const Settings &settings);
    void give_cosmology(Settings &settings);

    std::string mode_ = "theta";
    std::optional<pairs::LineOfSight> los_;
    std::optional<Cosmology> cosmology_;
    SpaceSettings space_;
    CLI::Option *pi_max_ = nullptr, *ells_ = nullptr;
    // Each option, and the modes that it goes with, with blanks between.
    std::vector<std::pair<const CLI::Option *, std::string_view>> modes_of_;
};

} // namespace softhfi::tpacf
