#include "util/fabric/report/svg.hpp"

#include "util/common/svg.hpp"
#include "util/fabric/report/report.hpp"

#include <fmt/format.h>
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

// Hosts first, in the order of their switches, and then each tier of switches. A dragonfly's
// switches are one tier, in the order of their groups.
std::vector<std::vector<NodeId>> tiers_of(const Topology &topology) {
    std::vector<unsigned> height = topology.graph().distances(topology.hfis());
    if (!topology.groups.empty())
        std::ranges::replace_if(height, [](unsigned each) { return each > 1; }, 1);
    std::vector<std::vector<NodeId>> tiers(std::ranges::max(height) + 1);
    for (NodeId node = 0; node < topology.size(); ++node)
        tiers[height[node]].push_back(node);
    const auto group = [&](NodeId node) {
        return topology.groups.empty() ? 0 : topology.groups[node];
    };
    std::ranges::stable_sort(tiers[1], {}, group);
    std::ranges::sort(tiers[0], {}, [&](NodeId hfi) {
        const End peer = topology.graph().peer({hfi, 1});
        return std::pair(group(peer.node), peer);
    });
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

struct Curve {
    End end;
    double load; // in the busier direction
    std::string path;
};

// Parallel links bow apart, long ones no further than short ones.
std::vector<Curve> curves_of(const Model &model, const Drawing &drawing) {
    std::vector<Curve> curves;
    for (NodeId node = 0; node < model.topology().size(); ++node) {
        std::map<NodeId, unsigned> parallel;
        model.topology().graph().for_each_cable(node, [&](uint8_t number, End peer) {
            if (peer.node < node)
                return;
            const Point from = drawing.places[node];
            const Point to = drawing.places[peer.node];
            const double length = std::hypot(to.x - from.x, to.y - from.y);
            const double bow = (0.04 * parallel[peer.node]++ + (from.y == to.y ? 0.15 : 0)) *
                               std::min(1.0, 200 / length);
            const End end{node, number};
            curves.push_back(
                {end, std::max(load_of(model, model.port(end)), load_of(model, model.port(peer))),
                 fmt::format("M{:.0f} {:.0f}Q{:.0f} {:.0f} {:.0f} {:.0f}", from.x, from.y,
                             (from.x + to.x) / 2 + bow * (to.y - from.y),
                             (from.y + to.y) / 2 - bow * (to.x - from.x), to.x, to.y)});
        });
    }
    return curves;
}

// The busiest links, and then those that are down, are drawn last so that they lie on top.
void draw_links(SvgWriter &svg, const Model &model, const Drawing &drawing) {
    const Topology &topology = model.topology();
    std::vector<Curve> curves = curves_of(model, drawing);
    std::ranges::stable_sort(curves, {}, [&](const Curve &curve) {
        return model.port(curve.end).state() == PortState::down ? 2 : curve.load;
    });
    svg.open("g", {{"fill", "none"}});
    for (const auto &[end, load, path] : curves) {
        const unsigned lanes = model.port(end).lanes();
        const bool down = model.port(end).state() == PortState::down;
        svg.open("path", {{"d", path},
                          {"stroke", down ? "#000000" : colour_of(load)},
                          {"stroke-width", 1 + 2 * load},
                          {"stroke-dasharray", down || lanes < full_width ? "6 4" : "none"}});
        const std::string state =
            down ? "down" : fmt::format("{:.1f}% load, {} lanes", 100 * load, lanes);
        svg.element("title", {},
                    fmt::format("{} to {}: {}", topology.name(end),
                                topology.name(topology.graph().peer(end)), state));
        svg.close();
    }
    svg.close();
}

void draw_nodes(SvgWriter &svg, const Topology &topology, const Drawing &drawing) {
    constexpr std::string_view outline = "#334155";
    for (NodeId node = 0; node < topology.size(); ++node) {
        const Point place = drawing.places[node];
        const std::string &name = topology.name(node);
        svg.open("g", {{"transform", fmt::format("translate({:.0f} {:.0f})", place.x, place.y)}});
        if (topology.is_switch(node)) {
            const double width = std::round(label_width(name));
            svg.element("rect", {{"x", -width / 2},
                                 {"y", -11},
                                 {"width", width},
                                 {"height", 22},
                                 {"rx", 4},
                                 {"fill", "white"},
                                 {"stroke", outline}});
            svg.element("text", {{"y", 4}, {"text-anchor", "middle"}}, name);
        } else {
            const std::string turn = fmt::format("rotate({:.0f})", place.outward);
            svg.element("circle", {{"r", 4}, {"fill", outline}});
            svg.element("text", {{"transform", turn}, {"x", 8}, {"y", 4}}, name);
        }
        svg.close();
    }
}

void draw_legend(SvgWriter &svg) {
    svg.element(
        "text", {{"x", 20}, {"y", 18}},
        "Modelled load, in a link's busier direction. Dashed: narrowed, or if black, down.");
    for (int percent = 0; percent <= 100; percent += 25) {
        const double x = 20 + 2 * percent;
        const std::string colour = colour_of(percent / 100.0);
        svg.element("rect", {{"x", x}, {"y", 26}, {"width", 48}, {"height", 8}, {"fill", colour}});
        svg.element("text", {{"x", x}, {"y", 47}}, fmt::format("{}%", percent));
    }
}

} // namespace

std::string draw_svg(const Model &model) {
    const Drawing drawing = lay_out(model.topology());
    SvgWriter svg(drawing.width, drawing.height, 11, SvgWriter::Size::scalable);
    draw_legend(svg);
    draw_links(svg, model, drawing);
    draw_nodes(svg, model.topology(), drawing);
    return std::move(svg).finish();
}

} // namespace softhfi::fabric
