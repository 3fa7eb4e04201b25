// The default bins span six decades, and few surveys fill them all. A bin with a handful of pairs
// has a w of -1 or of hundreds, and would take the whole axis. So such bins are left out, and the
// bins that show a signal choose the axis of w. The plot says what it leaves out.

#include "util/tpacf/report/plot.hpp"

#include "util/common/svg.hpp"
#include "util/tpacf/report/axis.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace softhfi::tpacf {
namespace {

constexpr double page_width = 720, page_height = 500, font_size = 19, small_font_size = 14;
constexpr double plot_left = 104, plot_right = 696, plot_top = 44, plot_bottom = 400;
constexpr std::string_view frame_ink = "#222", faint_ink = "#666";
constexpr std::array<std::string_view, 5> inks{"#1f5fa8", "#c4501b", "#2a8048", "#8a4fb0",
                                               "#7a6a10"};

constexpr double enough_pairs = 10;

struct Mark {
    size_t bin;
    double w, error;
    size_t curve = 0; // There is one for each multipole.

    [[nodiscard]] std::string_view ink() const noexcept { return inks[curve % inks.size()]; }
};

// How many pairs of galaxies there are at any angle.
double possible_pairs(const Survey &survey) {
    const std::vector<Source> &second = survey.sources(data2);
    return Term{Pairing::dd, survey.sources(data).data(), second.empty() ? nullptr : second.data()}
        .pairs();
}

// A lack of data pairs is a measurement too, if the randoms say that there should have been many.
// An excess counts only if it is large, or the plot would keep just the bins that chance has
// raised.
bool has_enough_pairs(const Result &result, size_t bin) {
    const Total &random =
        result.uniform
            ? *result.uniform
            : result.totals.at(result.totals.contains(Pairing::rr) ? Pairing::rr : Pairing::dr);
    const double expected =
        possible_pairs(result.survey) * random.counts[bin].weight / random.norms[0];
    const auto found = static_cast<double>(result.totals.at(Pairing::dd).counts[bin].pairs);
    return (result.uniform || static_cast<double>(random.counts[bin].pairs) >= enough_pairs) &&
           (found > 3 * expected ? found : expected) >= enough_pairs &&
           (!result.settings.gives_errors() || std::isfinite(result.estimate->error[bin]));
}

bool shows_multipoles(const Result &result) noexcept {
    return result.summary && result.settings.space->mode == pairs::Mode::smu;
}

// If few bins have enough pairs, this gives all that have a value. Multipoles are shown as they
// usually are, times the square of s.
std::vector<Mark> marks_of(const Result &result, const Estimate &estimate) {
    const std::vector<double> &edges = result.bins.edges();
    std::vector<Mark> marks;
    for (size_t row = 0; row < estimate.w.size(); ++row) {
        const size_t bin = row % result.bins.rows();
        const double scale =
            shows_multipoles(result) ? std::pow((edges[bin] + edges[bin + 1]) / 2, 2) : 1;
        if (const double error = estimate.error[row]; std::isfinite(estimate.w[row]))
            marks.push_back({bin, scale * estimate.w[row], std::isfinite(error) ? scale * error : 0,
                             row / result.bins.rows()});
    }
    const auto is_sparse = [&](const Mark &mark) { return !has_enough_pairs(result, mark.bin); };
    if (!result.summary && 3 * std::ranges::count_if(marks, is_sparse) <= 2 * std::ssize(marks))
        std::erase_if(marks, is_sparse);
    return marks;
}

// Every multipole has a value in the same bins.
Axis separation_axis(const Result &result, const std::vector<Mark> &marks) {
    const std::vector<double> &edges = result.bins.edges();
    const double low = marks.empty() ? edges.front() : edges[marks.front().bin];
    const double high = marks.empty() ? edges.back() : edges[marks.back().bin + 1];
    const bool logarithmic = !result.settings.linear && low > 0 && high > 4 * low;
    return {{low, high}, logarithmic, plot_left, plot_right};
}

// A positive signal that falls by a factor of several is shown as it usually is, as a power law.
bool suits_logarithm(const std::vector<Mark> &signal) {
    if (signal.size() < 3)
        return false;
    const auto strongest = std::ranges::max(signal, {}, [](Mark mark) { return std::abs(mark.w); });
    const auto is_weak = [&](Mark mark) { return mark.w > 0 && 4 * mark.w < strongest.w; };
    return std::ranges::any_of(signal, is_weak);
}

Axis logarithmic_w_axis(const std::vector<Mark> &marks, const std::vector<Mark> &signal) {
    // Bins that agree with 0 may lie at any depth. The axis follows them for only a decade.
    double floor = INFINITY;
    for (const Mark &mark : signal)
        floor = std::min(floor, std::abs(mark.w) / 10);
    std::vector<double> heights;
    for (const Mark &mark : marks) {
        const double size = std::max(std::abs(mark.w), floor);
        heights.insert(heights.end(), {size, std::max(size - mark.error, size / 1.5)});
        if (size > floor)
            heights.push_back(size + mark.error);
    }
    return {heights, true, plot_bottom, plot_top};
}

// Error bars that are much longer than most others, and than any likely signal, may run off the
// axis.
Axis linear_w_axis(const std::vector<Mark> &marks) {
    std::vector<Mark> by_error = marks;
    std::ranges::sort(by_error, {}, &Mark::error);
    double longest = marks.empty() ? 0 : 5 * by_error[marks.size() / 2].error;
    for (const Mark &mark : marks)
        if (std::abs(mark.w) > 2 * mark.error)
            longest = std::max(longest, std::abs(mark.w));
    std::vector<double> heights{0};
    for (const Mark &mark : marks)
        if (mark.error <= longest || longest == 0)
            heights.insert(heights.end(), {mark.w - mark.error, mark.w + mark.error});
    return {heights, false, plot_bottom, plot_top};
}

Axis w_axis(const Result &result, const std::vector<Mark> &marks, const Axis &across) {
    std::vector<Mark> signal;
    std::ranges::copy_if(marks, std::back_inserter(signal), [&](const Mark &mark) {
        return (mark.error > 0 || !result.settings.gives_errors()) &&
               std::abs(mark.w) > 3 * mark.error;
    });
    return across.logarithmic() && !shows_multipoles(result) && suits_logarithm(signal)
               ? logarithmic_w_axis(marks, signal)
               : linear_w_axis(marks);
}

void draw_line(SvgWriter &svg, double x1, double y1, double x2, double y2,
               std::string_view colour) {
    svg.element("path", {{"d", fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x1, y1, x2, y2)},
                         {"stroke", colour}});
}

void draw_label(SvgWriter &svg, double x, double y, std::string_view anchor,
                std::string_view text) {
    svg.element("text", {{"x", x}, {"y", y}, {"text-anchor", anchor}}, text);
}

void draw_caption(SvgWriter &svg, double y, std::string_view text) {
    svg.element("text",
                {{"x", plot_left}, {"y", y}, {"font-size", small_font_size}, {"fill", faint_ink}},
                text);
}

// A power's two parts meet at `x`, because programs differ in how they set a superscript.
void draw_power(SvgWriter &svg, double x, double y, const Axis::Tick &tick) {
    draw_label(svg, x, y, "end", tick.label);
    svg.element("text", {{"x", x}, {"y", y - 8}, {"font-size", small_font_size}}, tick.exponent);
}

void draw_frame(SvgWriter &svg, const Axis &across, const Axis &up) {
    constexpr std::string_view grid = "#e8e8e8";
    for (const Axis::Tick &tick : across.ticks()) {
        const double x = across.at(tick.value);
        if (!tick.label.empty()) {
            draw_line(svg, x, plot_top, x, plot_bottom, grid);
            if (tick.exponent.empty())
                draw_label(svg, x, plot_bottom + 26, "middle", tick.label);
            else
                draw_power(svg, x + 6, plot_bottom + 26, tick);
        }
        draw_line(svg, x, plot_bottom, x, plot_bottom - (tick.label.empty() ? 4 : 9), frame_ink);
    }
    for (const Axis::Tick &tick : up.ticks()) {
        const double y = up.at(tick.value);
        if (!tick.label.empty()) {
            draw_line(svg, plot_left, y, plot_right, y, tick.value == 0 ? faint_ink : grid);
            if (tick.exponent.empty())
                draw_label(svg, plot_left - 8, y + 7, "end", tick.label);
            else
                draw_power(svg, plot_left - 28, y + 7, tick);
        }
        draw_line(svg, plot_left, y, plot_left + (tick.label.empty() ? 4 : 9), y, frame_ink);
    }
    const std::string border =
        fmt::format("M{} {}H{}V{}H{}Z", plot_left, plot_top, plot_right, plot_bottom, plot_left);
    svg.element("path",
                {{"d", border}, {"fill", "none"}, {"stroke", frame_ink}, {"stroke-width", 1.5}});
}

double height_of(const Mark &mark, const Axis &up) {
    return up.logarithmic() ? std::abs(mark.w) : mark.w;
}

// The end of a bar has a cap unless it is off the axis. A point that is off it is a triangle there.
void draw_mark(SvgWriter &svg, const Mark &mark, double x, const Axis &up, double radius) {
    const std::string_view ink = mark.ink();
    const double height = height_of(mark, up);
    draw_line(svg, x, up.at(height - mark.error), x, up.at(height + mark.error), ink);
    for (const double end : {height - mark.error, height + mark.error})
        if (up.holds(end))
            draw_line(svg, x - radius, up.at(end), x + radius, up.at(end), ink);
    const double y = up.at(height);
    const std::string_view fill = up.logarithmic() && mark.w < 0 ? "white" : ink;
    if (up.holds(height)) {
        svg.element("circle",
                    {{"cx", x}, {"cy", y}, {"r", radius}, {"fill", fill}, {"stroke", ink}});
        return;
    }
    const double base = y + (y < (plot_top + plot_bottom) / 2 ? 2 : -2) * radius;
    const std::string corners = fmt::format("{:.1f},{:.1f} {:.1f},{:.1f} {:.1f},{:.1f}", x, y,
                                            x - radius, base, x + radius, base);
    svg.element("polygon", {{"points", corners}, {"fill", fill}, {"stroke", ink}});
}

// The file's name with C's escapes, as the comments of the output table spell it. A long one loses
// its middle.
std::string spelled_name(const std::string &path, size_t longest) {
    const std::string quoted = fmt::format("{:?}", path.substr(path.rfind('/') + 1));
    std::string name = quoted.substr(1, quoted.size() - 2);
    if (name.size() <= longest)
        return name;
    const auto whole_letters = [&](size_t at) {
        while ((name[at] & 0xc0) == 0x80)
            --at;
        return at;
    };
    return name.substr(0, whole_letters(longest / 2)) + "\u2026" +
           name.substr(whole_letters(name.size() - longest / 2));
}

std::string title_of(const Result &result) {
    const size_t longest = result.settings.has(data2) ? 16 : 32;
    std::string names;
    for (const Role role : {data, data2})
        if (const auto &files = result.settings.files[role]; !files.empty())
            names += (role == data ? "" : " \u00d7 ") + spelled_name(files[0], longest) +
                     (files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "");
    return fmt::format("{}: {}, with {} errors", names, result.estimate->name,
                       result.settings.resamples()      ? "jackknife"
                       : result.settings.gives_errors() ? "Poisson"
                                                        : "no");
}

void draw_axis_names(SvgWriter &svg, const Result &result) {
    const std::string axis = result.bins.binning() ? first_axis_name(result.bins) : "\u03b8";
    const std::string_view unit =
        result.bins.binning() ? result.length_unit : result.bins.unit().name;
    draw_label(svg, (plot_left + plot_right) / 2, plot_bottom + 56, "middle",
               unit.empty() ? axis : fmt::format("{} ({})", axis, unit));
    const char *const function = !result.bins.binning()     ? "w"
                                 : shows_multipoles(result) ? "s\u00b2 \u03be\u2113"
                                 : result.summary           ? "wp"
                                                            : "\u03be";
    svg.open("g", {{"transform", "rotate(-90)"}});
    draw_label(svg, -(plot_top + plot_bottom) / 2, 24, "middle",
               fmt::format("{}({})", function, axis));
    svg.close();
}

void draw_legend(SvgWriter &svg, const std::vector<unsigned> &ells) {
    for (size_t curve = 0; curve < ells.size(); ++curve)
        svg.element("text",
                    {{"x", plot_right - 12},
                     {"y", plot_top + 26 + 24 * static_cast<double>(curve)},
                     {"text-anchor", "end"},
                     {"fill", Mark{.curve = curve}.ink()}},
                    fmt::format("\u2113 = {}", ells[curve]));
}

std::string key_of(const Statistic &statistic, const std::vector<Mark> &marks, const Axis &up) {
    std::string key;
    if (up.logarithmic() && std::ranges::any_of(marks, [](Mark mark) { return mark.w < 0; }))
        key += fmt::format("Open marks: \u2212{}. ", statistic.symbol);
    if (!std::ranges::all_of(marks, [&](Mark mark) { return up.holds(height_of(mark, up)); }))
        key += "Triangles: off the scale. ";
    if (const size_t hidden = statistic.rows - marks.size(); hidden > 0)
        key +=
            fmt::format("Not shown: {} bin{} with too few pairs.", hidden, hidden > 1 ? "s" : "");
    return std::string(trim(key));
}

} // namespace

std::string draw_plot(const Result &result) {
    const Statistic statistic =
        result.summary ? Statistic::summary(result) : Statistic::in_bins(result);
    const std::vector<Mark> marks = marks_of(result, *statistic.estimate);
    const Axis across = separation_axis(result, marks);
    const Axis up = w_axis(result, marks, across);

    SvgWriter svg(page_width, page_height, font_size, SvgWriter::Size::fixed);
    draw_frame(svg, across, up);
    draw_caption(svg, 30, title_of(result));
    if (const std::string key = key_of(statistic, marks, up); !key.empty())
        draw_caption(svg, page_height - 12, key);
    draw_axis_names(svg, result);
    if (shows_multipoles(result))
        draw_legend(svg, result.settings.space->ells);

    const double radius = std::clamp(200.0 / static_cast<double>(marks.size() + 1), 1.5, 4.5);
    svg.open("g", {{"stroke-width", radius / 2.5}});
    for (const Mark &mark : marks) {
        const std::vector<double> &edges = result.bins.edges();
        const double middle = (across.at(edges[mark.bin]) + across.at(edges[mark.bin + 1])) / 2;
        draw_mark(svg, mark, middle, up, radius);
    }
    return std::move(svg).finish();
}

} // namespace softhfi::tpacf
