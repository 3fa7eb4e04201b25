#include "util/fabric/report/svg.hpp"

#include "util/fabric/report/report.hpp"

#include <fmt/core.h>
#include <numbers>
#include <ranges>

namespace softhfi::fabric {
namespace {

struct Point {
    double x = 0;
    double y = 0;
    double outward = 90; // in degrees: where a host's name goes
};

struct Drawing {
    double width = 0;
    double height = 0;
    std::vector<Point> places; // by node
};

constexpr double least_margin = 90; // the legend is in it
constexpr double host_pitch = 16;

// The viewer picks the font, so this is a generous guess.
double label_width(const std::string &name) {
    return 16 + 7.5 * static_cast<double>(std::max<size_t>(name.size(), 7));
}

double widest_label(const Topology &topology, const std::vector<NodeId> &nodes) {
    return std::ranges::max(nodes | std::views::transform([&](NodeId node) {
                                return label_width(topology.name(node));
                            }));
}

std::string escaped(const std::string &text) {
    std::string result;
    for (const char letter : displayable(text))
        result += letter == '&'   ? "&amp;"
                  : letter == '<' ? "&lt;"
                  : letter == '>' ? "&gt;"
                                  : std::string(1, letter);
    return result;
}

// From grey through blue and amber to red.
std::string colour_of(double load) {
    constexpr std::array<std::array<double, 3>, 4> stops{
        {{200, 205, 212}, {49, 120, 198}, {240, 170, 30}, {200, 30, 30}}};
    const double place = std::clamp(load, 0.0, 1.0) * (stops.size() - 1);
    const size_t below = std::min(static_cast<size_t>(place), stops.size() - 2);
    std::string colour = "#";
    for (size_t part = 0; part < 3; ++part)
        colour +=
            fmt::format("{:02x}", std::lround(std::lerp(stops[below][part], stops[below + 1][part],
                                                        place - static_cast<double>(below))));
    return colour;
}

// Hosts first, in the order of their switches, and then each tier of switches.
std::vector<std::vector<NodeId>> tiers_of(const Topology &topology) {
    const std::vector<unsigned> height = topology.graph().distances(topology.hfis());
    std::vector<std::vector<NodeId>> tiers(std::ranges::max(height) + 1);
    for (NodeId node = 0; node < topology.size(); ++node)
        tiers[height[node]].push_back(node);
    std::ranges::sort(tiers[0], {}, [&](NodeId hfi) { return topology.graph().peer({hfi, 1}); });
    return tiers;
}

// Tiers are rows. Where every switch has hosts, as in a torus, they are rings instead.
Drawing lay_out(const Topology &topology) {
    constexpr double tier_gap = 170;
    constexpr double least_span = 480;
    const std::vector<std::vector<NodeId>> tiers = tiers_of(topology);
    double span = std::max(least_span, host_pitch * static_cast<double>(tiers[0].size()));
    for (size_t tier = 1; tier < tiers.size(); ++tier)
        span = std::max(span, (widest_label(topology, tiers[tier]) + 16) *
                                  static_cast<double>(tiers[tier].size()));
    const bool rings = tiers.size() == 2 && tiers[1].size() > 2;
    const double ring_gap = 24 + widest_label(topology, tiers[1]) / 2;
    const double radius = span / (2 * std::numbers::pi) + tier_gap;
    const double names = widest_label(topology, tiers[0]); // of hosts, which point outward
    const double margin = rings ? least_margin / 2 + names : least_margin;
    const double foot =
        rings ? 2 * (radius + margin) : margin + tier_gap * static_cast<double>(tiers.size() - 1);

    Drawing drawing{rings ? foot : span + 2 * margin, rings ? foot : foot + names,
                    std::vector<Point>(topology.size())};
    for (size_t tier = 0; tier < tiers.size(); ++tier) {
        double along = 0.5;
        for (const NodeId node : tiers[tier]) {
            const double share = along++ / static_cast<double>(tiers[tier].size());
            const double angle = 2 * std::numbers::pi * share;
            const double out = radius - (tier == 0 ? 0 : ring_gap);
            drawing.places[node] =
                rings ? Point{margin + radius + out * std::sin(angle),
                              margin + radius - out * std::cos(angle), 360 * share - 90}
                      : Point{margin + span * share, foot - tier_gap * static_cast<double>(tier)};
        }
    }
    return drawing;
}

// The busiest come last, and so lie on top. Parallel links bow apart, long ones no further than
// short ones.
std::string draw_links(const Fabric &fabric, const Drawing &drawing) {
    const Topology &topology = fabric.topology();
    std::multimap<double, std::string> paths;
    for (NodeId node = 0; node < topology.size(); ++node) {
        std::map<NodeId, unsigned> parallel;
        topology.graph().for_each_cable(node, [&](uint8_t number, End peer) {
            if (peer.node < node)
                return;
            const Port &port = fabric.port({node, number});
            const double load = std::max(load_of(fabric, port), load_of(fabric, *port.peer()));
            const Point from = drawing.places[node];
            const Point to = drawing.places[peer.node];
            const double length = std::hypot(to.x - from.x, to.y - from.y);
            const double bow = (0.04 * parallel[peer.node]++ + (from.y == to.y ? 0.15 : 0)) *
                               std::min(1.0, 200 / length);
            const bool down = port.state() == PortState::down;
            paths.emplace(
                down ? 2 : load,
                fmt::format(R"(<path d="M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}" stroke="{}" )"
                            R"(stroke-width="{:.1f}"{}><title>{} to {}: {}</title></path>)"
                            "\n",
                            from.x, from.y, (from.x + to.x) / 2 + bow * (to.y - from.y),
                            (from.y + to.y) / 2 - bow * (to.x - from.x), to.x, to.y,
                            down ? "#000000" : colour_of(load), 1 + 2 * load,
                            down || port.lanes() < full_width ? R"( stroke-dasharray="6 4")" : "",
                            escaped(topology.name({node, number})), escaped(topology.name(peer)),
                            down
                                ? "down"
                                : fmt::format("{:.1f}% load, {} lanes", 100 * load, port.lanes())));
        });
    }
    std::string text = "<g fill=\"none\">\n";
    for (const auto &[order, path] : paths)
        text += path;
    return text + "</g>\n";
}

std::string draw_nodes(const Topology &topology, const Drawing &drawing) {
    std::string text;
    for (NodeId node = 0; node < topology.size(); ++node) {
        const Point place = drawing.places[node];
        const double width = label_width(topology.name(node));
        const std::string shape =
            topology.is_switch(node)
                ? fmt::format(R"(<rect x="{:.0f}" y="-11" width="{:.0f}" height="22" rx="4" )"
                              R"(fill="white" stroke="#334155"/><text y="4" text-anchor="middle">)",
                              -width / 2, width)
                : fmt::format(R"(<circle r="4" fill="#334155"/>)"
                              R"svg(<text transform="rotate({:.0f})" x="8" y="4">)svg",
                              place.outward);
        text += fmt::format("<g transform=\"translate({:.0f} {:.0f})\">{}{}</text></g>\n", place.x,
                            place.y, shape, escaped(topology.name(node)));
    }
    return text;
}

std::string draw_legend() {
    std::string text = "<text x=\"20\" y=\"18\">Modelled load, in a link's busier direction. "
                       "Dashed: narrowed, or if black, down.</text>\n";
    for (int percent = 0; percent <= 100; percent += 25)
        text += fmt::format(R"(<rect x="{0}" y="26" width="48" height="8" fill="{1}"/>)"
                            R"(<text x="{0}" y="47">{2}%</text>)"
                            "\n",
                            20 + 2 * percent, colour_of(percent / 100.0), percent);
    return text;
}

} // namespace

std::string draw_svg(const Fabric &fabric) {
    const Drawing drawing = lay_out(fabric.topology());
    return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {:.0f} {:.0f}" )"
                       R"(font-family="sans-serif" font-size="11">)"
                       "\n"
                       R"(<rect width="100%" height="100%" fill="white"/>)"
                       "\n{}{}{}</svg>\n",
                       drawing.width, drawing.height, draw_legend(), draw_links(fabric, drawing),
                       draw_nodes(fabric.topology(), drawing));
}

} // namespace softhfi::fabric
