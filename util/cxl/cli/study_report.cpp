// The study's table and its plot.
#include "util/common/svg.hpp"
#include "util/common/text_table.hpp"
#include "util/cxl/cli/study.hpp"

#include <cmath>
#include <fmt/format.h>

namespace softhfi::cxl {
namespace {

constexpr double panel_width = 440;
constexpr double panel_height = 310;
constexpr double heading_height = 64;

// By Method. The dashes tell the lines apart without their colours.
constexpr std::array method_colours{"#1f5fa8", "#c8551b", "#3b7d3b"};
constexpr std::array method_dashes{"none", "7 3", "2 3"};

std::string size_label(uint64_t size) {
    if (size >= 1 << 20)
        return fmt::format("{}Mi", size >> 20);
    return size >= 1 << 10 ? fmt::format("{}Ki", size >> 10) : fmt::format("{}", size);
}

std::string decade_label(int decade) {
    constexpr std::array units{"ns", "µs", "ms", "s"};
    const int unit = std::clamp(decade / 3, 0, 3);
    return fmt::format("{:g} {}", std::pow(10.0, decade - 3 * unit), units[unit]);
}

void draw_line(SvgWriter &svg, size_t method, const std::string &points) {
    svg.element("polyline", {{"points", points},
                             {"fill", "none"},
                             {"stroke", method_colours[method]},
                             {"stroke-width", 2},
                             {"stroke-dasharray", method_dashes[method]}});
}

void draw_centred(SvgWriter &svg, double x, double y, const std::string &text) {
    svg.element("text", {{"x", x}, {"y", y}, {"text-anchor", "middle"}}, text);
}

// Both axes are logarithmic. Each size has a column, in the colour of the method that wins there.
void draw_panel(SvgWriter &svg, const StudyCase &shown) {
    constexpr double left = 62;
    constexpr double right = panel_width - 14;
    constexpr double top = 28;
    constexpr double bottom = panel_height - 48;
    double least_ns = HUGE_VAL;
    double most_ns = 0;
    for (const StudyPoint &point : shown.points) {
        least_ns = std::min(least_ns, std::ranges::min(point.ns));
        most_ns = std::max(most_ns, std::ranges::max(point.ns));
    }
    const auto low = static_cast<int>(std::floor(std::log10(least_ns)));
    const auto high = static_cast<int>(std::floor(std::log10(most_ns))) + 1;
    const auto y_of = [&](double decade) {
        return bottom - (decade - low) / (high - low) * (bottom - top);
    };
    const double column = (right - left) / static_cast<double>(shown.points.size());

    svg.element("text", {{"x", left}, {"y", top - 9}, {"font-weight", "bold"}}, shown.title);
    std::vector<std::string> lines(shown.points.front().ns.size());
    double x = left + column / 2;
    for (const StudyPoint &point : shown.points) {
        svg.element("rect", {{"x", x - column / 2},
                             {"y", top},
                             {"width", column},
                             {"height", bottom - top},
                             {"fill", method_colours[point.winner()]},
                             {"fill-opacity", "0.14"}});
        draw_centred(svg, x, bottom + 16, size_label(point.size));
        for (size_t method = 0; method < lines.size(); ++method)
            lines[method] += fmt::format("{:.1f},{:.1f} ", x, y_of(std::log10(point.ns[method])));
        x += column;
    }
    for (int decade = low; decade <= high; ++decade) {
        const double y = y_of(decade);
        svg.element("line",
                    {{"x1", left}, {"x2", right}, {"y1", y}, {"y2", y}, {"stroke", "#bbb"}});
        svg.element("text", {{"x", left - 6}, {"y", y + 4}, {"text-anchor", "end"}},
                    decade_label(decade));
    }
    for (size_t method = 0; method < lines.size(); ++method)
        draw_line(svg, method, lines[method]);
    draw_centred(svg, (left + right) / 2, bottom + 34, shown.unit);
}

} // namespace

std::string study_table(const std::vector<StudyCase> &cases) {
    std::vector<TextRow> rows{{"case", "size", "coherent_ns", "dma_ns", "dma_of_all_ns", "winner"}};
    for (const StudyCase &shown : cases) {
        for (const StudyPoint &point : shown.points) {
            TextRow &row = rows.emplace_back(TextRow{shown.name, std::to_string(point.size)});
            for (size_t method = 0; method < method_names.size(); ++method)
                row.push_back(method < point.ns.size() ? fmt::format("{:.0f}", point.ns[method])
                                                       : "-");
            row.emplace_back(method_names[point.winner()]);
        }
    }
    std::string text;
    for (const std::string &line : line_up(std::move(rows), "<>>>><", "  "))
        text += line + '\n';
    return text;
}

std::string study_plot(const std::vector<StudyCase> &cases, const LinkSettings &link) {
    const size_t rows = (cases.size() + 1) / 2;
    SvgWriter svg(2 * panel_width, heading_height + static_cast<double>(rows) * panel_height, 12,
                  SvgWriter::Size::fixed);
    svg.element("text", {{"x", 16}, {"y", 24}, {"font-size", 15}, {"font-weight", "bold"}},
                fmt::format("Modelled time with CXL.cache and with DMA, on {} lanes at {} GT/s",
                            link.lanes, link.rate_gts));
    double x = 16;
    for (size_t method = 0; method < method_names.size(); ++method, x += 130) {
        draw_line(svg, method, fmt::format("{},44 {},44", x, x + 32));
        svg.element("text", {{"x", x + 38}, {"y", 48}}, method_names[method]);
    }
    svg.element("text", {{"x", x + 20}, {"y", 48}}, "The background has the winner's colour.");
    for (size_t index = 0; index < cases.size(); ++index) {
        const size_t row = index / 2;
        svg.open("g",
                 {{"transform",
                   fmt::format("translate({} {})", static_cast<double>(index % 2) * panel_width,
                               heading_height + static_cast<double>(row) * panel_height)}});
        draw_panel(svg, cases[index]);
        svg.close();
    }
    return std::move(svg).finish();
}

} // namespace softhfi::cxl
