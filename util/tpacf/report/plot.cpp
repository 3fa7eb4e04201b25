#include "util/tpacf/report/plot.hpp"

#include "util/common/svg.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/core.h>

namespace softhfi::tpacf {
namespace {

constexpr double plot_left = 80, plot_right = 620, plot_top = 44, plot_bottom = 370;
constexpr std::string_view ink = "#1f5fa8";

struct Tick {
    double value;
    std::string label; // none on a minor tick
};

// Maps values to pixels, over a range a little wider than theirs.
class Axis {
public:
    Axis(std::vector<double> values, bool logarithmic, double from, double to)
        : logarithmic_(logarithmic), from_(from), to_(to) {
        std::erase_if(values, [&](double value) { return !std::isfinite(scaled(value)); });
        const auto [least, most] = std::ranges::minmax(values.empty() ? std::vector{1.0} : values);
        const double span = scaled(most) - scaled(least);
        const double margin = span > 1e-9 * std::abs(most) || (logarithmic && span > 0)
                                  ? 0.05 * span
                                  : 0.5 * std::max(1.0, std::abs(scaled(most)));
        low_ = scaled(least) - margin;
        high_ = scaled(most) + margin;
    }

    // What is off the axis goes to its end.
    [[nodiscard]] double at(double value) const noexcept {
        const double share =
            logarithmic_ && value <= 0 ? 0 : (scaled(value) - low_) / (high_ - low_);
        return from_ + (to_ - from_) * std::clamp(share, 0.0, 1.0);
    }

    [[nodiscard]] std::vector<Tick> ticks() const {
        std::vector<Tick> ticks = logarithmic_ ? decade_ticks() : even_ticks();
        std::erase_if(ticks, [&](const Tick &tick) {
            return scaled(tick.value) < low_ || scaled(tick.value) > high_;
        });
        return ticks;
    }

private:
    [[nodiscard]] double scaled(double value) const noexcept {
        return logarithmic_ ? std::log10(value) : value;
    }

    [[nodiscard]] std::vector<Tick> decade_ticks() const {
        std::vector<Tick> ticks;
        const double decades = high_ - low_;
        const int every = 1 + static_cast<int>(decades / 10);
        for (auto decade = static_cast<int>(std::floor(low_)); decade <= high_; ++decade) {
            for (int digit = 1; digit < (every == 1 ? 10 : 2); ++digit) {
                const double value = digit * std::pow(10, decade);
                const bool named =
                    digit == 1 ? decade % every == 0
                               : decades < 0.8 || (decades < 2 && digit % 3 == 2 && digit < 8);
                ticks.push_back({value, named ? fmt::format("{:g}", value) : ""});
            }
        }
        return ticks;
    }

    [[nodiscard]] std::vector<Tick> even_ticks() const {
        const double rough = (high_ - low_) / 8;
        const double decade = std::pow(10, std::floor(std::log10(rough)));
        const double step = decade * (rough > 5 * decade ? 10 : rough > 2 * decade ? 5 : 2);
        std::vector<Tick> ticks;
        for (int i = 0; i < 10; ++i) {
            const double value = (std::floor(low_ / step) + i) * step + 0.0;
            ticks.push_back({value, fmt::format("{:g}", value)});
        }
        return ticks;
    }

    bool logarithmic_;
    double from_, to_;
    double low_, high_;
};

void draw_line(SvgWriter &svg, double x1, double y1, double x2, double y2,
               std::string_view colour) {
    svg.element("path", {{"d", fmt::format("M{:.1f} {:.1f}L{:.1f} {:.1f}", x1, y1, x2, y2)},
                         {"stroke", colour}});
}

void draw_label(SvgWriter &svg, double x, double y, std::string_view anchor,
                std::string_view text) {
    svg.element("text", {{"x", x}, {"y", y}, {"text-anchor", anchor}}, text);
}

void draw_frame(SvgWriter &svg, const Axis &across, const Axis &up) {
    for (const Tick &tick : across.ticks()) {
        const double x = across.at(tick.value);
        if (!tick.label.empty()) {
            draw_line(svg, x, plot_top, x, plot_bottom, "#e4e4e4");
            draw_label(svg, x, plot_bottom + 19, "middle", tick.label);
        }
        draw_line(svg, x, plot_bottom, x, plot_bottom - (tick.label.empty() ? 3 : 7), "#333");
    }
    for (const Tick &tick : up.ticks()) {
        const double y = up.at(tick.value);
        if (!tick.label.empty()) {
            draw_line(svg, plot_left, y, plot_right, y, tick.value == 0 ? "#999" : "#e4e4e4");
            draw_label(svg, plot_left - 7, y + 4, "end", tick.label);
        }
        draw_line(svg, plot_left, y, plot_left + (tick.label.empty() ? 3 : 7), y, "#333");
    }
    const std::string border =
        fmt::format("M{} {}H{}V{}H{}Z", plot_left, plot_top, plot_right, plot_bottom, plot_left);
    svg.element("path", {{"d", border}, {"fill", "none"}, {"stroke", "#333"}});
}

// The file's name with C's escapes, as the comments of the output table spell it.
std::string spelled_name(const std::string &path) {
    const std::string quoted = fmt::format("{:?}", path.substr(path.rfind('/') + 1));
    return quoted.substr(1, quoted.size() - 2);
}

std::string title_of(const Result &result) {
    std::string names;
    for (const Role role : {data, data2})
        if (const auto &files = result.settings.files[role]; !files.empty())
            names += (role == data ? "" : " \u00d7 ") + spelled_name(files[0]) +
                     (files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "");
    return fmt::format("{}: {}, with {} errors", names, result.estimate->name,
                       result.settings.resamples() ? "jackknife" : "Poisson");
}

struct Mark {
    double angle, w, error;
};

std::vector<Mark> marks_of(const Result &result, bool logarithmic) {
    std::vector<Mark> marks;
    for (size_t bin = 0; bin < result.bins.size(); ++bin) {
        const double low = result.bins.edges()[bin];
        const double high = result.bins.edges()[bin + 1];
        const double error = result.estimate->error[bin];
        if (std::isfinite(result.estimate->w[bin]))
            marks.push_back({logarithmic ? std::sqrt(low * high) : (low + high) / 2,
                             result.estimate->w[bin], std::isfinite(error) ? error : 0});
    }
    return marks;
}

} // namespace

std::string draw_plot(const Result &result) {
    const std::vector<double> &edges = result.bins.edges();
    const bool log_angle = !result.settings.linear && edges[0] > 0 && edges.back() > 3 * edges[0];
    const std::vector<Mark> marks = marks_of(result, log_angle);
    const auto positive = std::ranges::count_if(marks, [](const Mark &mark) { return mark.w > 0; });
    const bool log_w = log_angle && 3 * positive > 2 * std::ssize(marks);

    std::vector<double> heights{0};
    for (const Mark &mark : marks) {
        const double height = log_w ? std::abs(mark.w) : mark.w;
        heights.insert(heights.end(),
                       {height + mark.error,
                        log_w ? std::max(height - mark.error, height / 2) : height - mark.error});
    }
    const Axis across(edges, log_angle, plot_left, plot_right);
    const Axis up(heights, log_w, plot_bottom, plot_top);

    SvgWriter svg(640, 420, 13, SvgWriter::Size::fixed);
    draw_frame(svg, across, up);
    draw_label(svg, plot_left, 28, "start", title_of(result));
    draw_label(svg, (plot_left + plot_right) / 2, 410, "middle",
               fmt::format("\u03b8 ({})", result.bins.unit().name));
    svg.open("g", {{"transform", "rotate(-90)"}});
    draw_label(svg, -(plot_top + plot_bottom) / 2, 20, "middle", "w(\u03b8)");
    svg.close();
    for (const Mark &mark : marks) {
        const double height = log_w ? std::abs(mark.w) : mark.w;
        const double x = across.at(mark.angle);
        const double low = up.at(height - mark.error);
        const double high = up.at(height + mark.error);
        draw_line(svg, x, low, x, high, ink);
        draw_line(svg, x - 4, low, x + 4, low, ink);
        draw_line(svg, x - 4, high, x + 4, high, ink);
        svg.element("circle", {{"cx", x},
                               {"cy", up.at(height)},
                               {"r", 2.5},
                               {"fill", log_w && mark.w <= 0 ? "white" : ink},
                               {"stroke", ink}});
    }
    if (log_w && positive < std::ssize(marks))
        draw_label(svg, plot_right - 10, plot_top + 20, "end", "open circles: \u2212w");
    return std::move(svg).finish();
}

} // namespace softhfi::tpacf
