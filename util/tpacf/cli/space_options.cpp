#include "util/tpacf/cli/space_options.hpp"

#include "util/tpacf/cli/usage.hpp"
#include "util/tpacf/estimate/projection.hpp"

#include <fmt/ranges.h>
#include <map>
#include <ranges>

namespace softhfi::tpacf {
namespace {

double positive_number(std::string_view option, std::string_view text) {
    const double number = finite_number(option, text);
    need(number > 0, fmt::format("{} must be above 0, not {}", option, excerpt(text)));
    return number;
}

pairs::Vector parse_box(const std::string &text) {
    const std::vector<std::string_view> sides = split(text, ',');
    need(sides.size() == 1 || sides.size() == 3,
         fmt::format("--box takes one side, or three with commas between, not {}", excerpt(text)));
    pairs::Vector box{};
    for (size_t axis = 0; axis < 3; ++axis)
        box[axis] = positive_number("--box", sides[axis % sides.size()]);
    return box;
}

Cosmology parse_cosmology(const std::string &text) {
    Cosmology cosmology{};
    std::map<std::string, double *> unset{{"omega_m", &cosmology.omega_m},
                                          {"omega_k", &cosmology.omega_k},
                                          {"w0", &cosmology.w0},
                                          {"wa", &cosmology.wa},
                                          {"h", &cosmology.h}};
    for (const std::string_view item : split(text, ',')) {
        const std::vector<std::string_view> parts = split(item, '=');
        const auto entry = unset.extract(parts.size() == 2 ? lower_case(trim(parts[0])) : "");
        if (!entry)
            fail<UsageFailure>("--cosmology takes omega_m, omega_k, w0, wa and h, once each, as in "
                               "omega_m=0.31,w0=-0.9, and not {}",
                               excerpt(item));
        *entry.mapped() = finite_number("--cosmology's " + entry.key(), trim(parts[1]));
    }
    need(!unset.contains("omega_m"), "--cosmology needs omega_m, as in omega_m=0.31");
    return cosmology;
}

Distances distances_in(const Cosmology &cosmology) try {
    return Distances(cosmology);
} catch (const Failure &failure) {
    fail<UsageFailure>("--cosmology: {}", failure.what());
}

std::vector<unsigned> parse_ells(const std::string &text) {
    std::vector<unsigned> ells;
    for (const std::string_view item : split(text, ',')) {
        const auto ell = static_cast<unsigned>(whole_number("--ells", item, 0, greatest_ell));
        need(ell % 2 == 0 && (ells.empty() || ell > ells.back()),
             fmt::format("--ells takes even numbers that rise, not {}", excerpt(text)));
        ells.push_back(ell);
    }
    return ells;
}

} // namespace

SpaceOptions::SpaceOptions(CLI::App &app) {
    add_geometry(app);
    add_second_axis(app);
    add_summaries(app);
}

void SpaceOptions::add_geometry(CLI::App &app) {
    OptionGroup add(app, "Three dimensions");
    add.text("--mode", "MODE", "What pairs are binned by: theta (default), s, smu or rppi",
             [&](const std::string &value) {
                 mode_ = value;
                 if (value != "theta")
                     space_.mode =
                         choice<pairs::Mode>("--mode", value, mode_names, "theta, s, smu or rppi");
             });
    const std::array options{
        add.text("--box", "SIDES", "A periodic box's side, or its three, as in 500,500,1000",
                 [&](const std::string &value) { space_.box = parse_box(value); }),
        add.text("--los", "AXIS", "The line of sight: x, y, z (default in a box) or midpoint",
                 [&](const std::string &value) {
                     los_ = choice<pairs::LineOfSight>("--los", value, line_of_sight_names,
                                                       "x, y, z or midpoint");
                 }),
        add.text("--cosmology", "LIST", "For --redshift: omega_m=0.31, and omega_k, w0, wa or h",
                 [&](const std::string &value) { cosmology_ = parse_cosmology(value); })};
    for (const CLI::Option *option : options)
        modes_of_.emplace_back(option, "s smu rppi");
}

void SpaceOptions::add_second_axis(CLI::App &app) {
    OptionGroup add(app, "The second axis");
    constexpr size_t most = pairs::most_bins_on_axis;
    CLI::Option *mu_bins =
        add.whole("--mu-bins", "Even bins from 0 to 1 (default 100)", 1, most, space_.bins2);
    pi_max_ = add.text("--pi-max", "LENGTH", "The last edge of pi", [&](const std::string &value) {
        space_.max2 = positive_number("--pi-max", value);
    });
    CLI::Option *pi_bins =
        add.whole("--pi-bins", "Even bins from 0 to that (default 100)", 1, most, space_.bins2);
    CLI::Option *file =
        add.word("--edges2", "FILE", "Any edges of mu or pi, as for --edges", space_.edges2_file);
    file->excludes(mu_bins, pi_max_, pi_bins);
    modes_of_.insert(modes_of_.end(),
                     {{mu_bins, "smu"}, {pi_max_, "rppi"}, {pi_bins, "rppi"}, {file, "smu rppi"}});
}

void SpaceOptions::add_summaries(CLI::App &app) {
    OptionGroup add(app, "Multipoles and wp");
    ells_ = add.text("--ells", "LIST", "Which multipoles (default 0,2,4)",
                     [&](const std::string &value) { space_.ells = parse_ells(value); });
    modes_of_.insert(
        modes_of_.end(),
        {{ells_, "smu"},
         {add.word("--multipoles", "FILE", "A table of xi's multipoles", space_.summary), "smu"},
         {add.word("--multipoles-covariance", "FILE", "Their covariance",
                   space_.summary_covariance),
          "smu"},
         {add.word("--wp", "FILE", "A table of wp(rp)", space_.summary), "rppi"},
         {add.word("--wp-covariance", "FILE", "Its covariance", space_.summary_covariance),
          "rppi"}});
}

void SpaceOptions::check_modes() const {
    for (const auto &[option, list] : modes_of_) {
        const std::vector<std::string_view> modes = split(list, ' ');
        need(option->empty() || std::ranges::count(modes, mode_) > 0,
             fmt::format("{} needs --mode {}", option->get_name(), fmt::join(modes, " or ")));
    }
}

// Places in a box that was not declared would otherwise be seen from one of its corners.
void SpaceOptions::choose_line_of_sight(const Settings &settings) {
    const bool has_observer = std::ranges::any_of(roles, [&](Role role) {
        const Reading &reading = settings.readings[role];
        return settings.has(role) && (reading.needs_direction() || reading.any_xyz_length);
    });
    need(los_ || space_.box || has_observer || space_.mode == pairs::Mode::s,
         fmt::format(
             "mode {} needs a line of sight: give --redshift or --distance, or with x, y and z "
             "give --box, or --los midpoint if the observer is at their origin",
             mode_));
    space_.los = los_.value_or(space_.box ? pairs::LineOfSight::z : pairs::LineOfSight::midpoint);
    need(!space_.box || space_.los != pairs::LineOfSight::midpoint,
         "in a periodic box, --los is x, y or z");
}

void SpaceOptions::give_cosmology(Settings &settings) {
    const auto has_redshift = [&](Role role) {
        return settings.has(role) && !settings.readings[role].space->redshift.empty();
    };
    need(std::ranges::any_of(roles, has_redshift) == cosmology_.has_value(),
         cosmology_ ? "--cosmology needs --redshift"
                    : "--redshift needs --cosmology, as in omega_m=0.31");
    if (!cosmology_)
        return;
    const Cosmology &c = *cosmology_;
    space_.cosmology = fmt::format("omega_m={},omega_k={},w0={},wa={},h={}", c.omega_m, c.omega_k,
                                   c.w0, c.wa, c.h);
    const Distances distances = distances_in(c);
    for (const Role role : roles | std::views::filter(has_redshift)) {
        SpaceReading &reading = *settings.readings[role].space;
        reading.distance_at = distances;
        reading.greatest_redshift = greatest_redshift;
        reading.distance_unit = c.h == 1 ? "Mpc/h" : "Mpc";
    }
}

void SpaceOptions::finish(Settings &settings) {
    check_modes();
    if (mode_ == "theta") {
        for (const Reading &reading : settings.readings)
            need(!reading.space,
                 "--position, --distance and --redshift need --mode s or smu or rppi");
        return;
    }
    for (const Role role : roles) {
        Reading &reading = settings.readings[role];
        if (!reading.space)
            reading.space.emplace();
    }
    give_cosmology(settings);
    choose_line_of_sight(settings);
    need(settings.max || !settings.edges_file.empty(),
         fmt::format("mode {} needs --max or --edges", mode_));
    need(space_.mode != pairs::Mode::rppi || !pi_max_->empty() || !space_.edges2_file.empty(),
         "mode rppi needs --pi-max or --edges2");
    settings.space = space_;
    need(ells_->empty() || settings.wants_summary(),
         "--ells needs --multipoles, --multipoles-covariance or --plot");
}

} // namespace softhfi::tpacf
