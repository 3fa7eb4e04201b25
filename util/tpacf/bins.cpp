#include "tpacf/bins.hpp"

#include "tpacf/failure.hpp"
#include "tpacf/record.hpp"
#include "tpacf/text_stream.hpp"

#include <softhfi/pairs.h>

namespace softhfi::tpacf {
namespace {

// So that the edge that is printed, such as 0.1 and not 0.10000000000000002, is the one used.
double tidy_edge(double edge) {
    return *parse_number(fmt::format("{:.15g}", edge));
}

void check_range(double low, double high, Unit unit) {
    if (!(low >= 0 && low < high))
        fail<UsageFailure>("--min ({}) must be at least 0, and below --max ({})", low, high);
    if (high > unit.half_turn * (1 + 1e-5))
        fail<UsageFailure>("--max ({} {}) is past 180 degrees", high, unit.name);
}

// The one or two numbers of a line, or none.
std::vector<double> numbers_in(std::string_view line) {
    for (const char delimiter : {' ', ';', ','}) {
        Record record(delimiter, delimiter == ';' && line.find(',') < line.size() ? ',' : '.');
        record.read(line);
        std::vector<double> numbers;
        for (size_t i = 0; i < record.used() && !std::isnan(record.number(i)); ++i)
            numbers.push_back(record.number(i));
        if (numbers.size() == record.used() && numbers.size() <= 2)
            return numbers;
    }
    return {};
}

// Rather than a damaged first edge.
bool might_be_title(std::string_view line) {
    line.remove_prefix(line.starts_with('"') ? 1 : 0);
    return line.find_first_of("0123456789.+-") != 0 &&
           !is_missing_value(line.substr(0, line.find_first_of(" \t,;\"")));
}

std::vector<double> read_edges(const std::string &path) {
    const TextStream stream(path);
    if (!stream.head_is_all())
        fail("this is too long for a list of edges");
    std::vector<double> edges;
    size_t width = 0;
    size_t number = 0;
    for (const std::string_view line : split(stream.head(), '\n')) {
        ++number;
        if (starts_comment(line) || line.find_first_not_of(",;") == std::string_view::npos)
            continue;
        const std::vector<double> numbers = numbers_in(line);
        if (numbers.empty() && edges.empty() && might_be_title(line)) {
            warn("{}: taking line {} as a title: {}", path, number, excerpt(line));
            continue;
        }
        if (numbers.empty() || (width != 0 && numbers.size() != width))
            fail("line {}: expected one edge on every line, or two, and not {}", number,
                 excerpt(line));
        width = numbers.size();
        if (width == 2 && edges.empty())
            edges.push_back(numbers[0]);
        if (width == 2 && !(std::abs(numbers[0] - edges.back()) <= 1e-9 * edges.back()))
            fail("line {}: the bin starts at {}, but the last ended at {}", number, numbers[0],
                 edges.back());
        edges.push_back(numbers.back());
    }
    if (edges.size() < 2)
        fail("there are fewer than two edges");
    return edges;
}

} // namespace

Bins::Bins(std::vector<double> edges, Unit unit) : edges_(std::move(edges)), unit_(unit) {
    if (edges_.size() < 2 || size() > SOFTHFI_PAIRS_MAX_BINS)
        fail<UsageFailure>("there must be from 1 to {} bins", SOFTHFI_PAIRS_MAX_BINS);
    const double rounded_half_turn = unit.half_turn * (unit == radians ? 1 + 1e-5 : 1);
    for (const double edge : edges_)
        if (!(edge >= 0 && edge <= rounded_half_turn))
            fail<UsageFailure>("the edge {} {} is not from 0 to 180 degrees", edge, unit.name);
    const std::vector<double> squared = squared_chords();
    for (size_t i = 0; i < size(); ++i)
        if (!(squared[i] < squared[i + 1]))
            fail<UsageFailure>("the edges {} and {} {}", edges_[i], edges_[i + 1],
                               edges_[i] < edges_[i + 1] ? "are too close to tell apart"
                                                         : "do not rise");
}

Bins Bins::logarithmic(double low, double high, std::optional<unsigned> count, Unit unit) {
    check_range(low, high, unit);
    if (low == 0)
        fail<UsageFailure>("logarithmic bins cannot start at 0: raise --min, or add --linear");
    const double decades = std::log10(high) - std::log10(low);
    const unsigned bins = count.value_or(std::max(1L, std::lround(5 * decades)));
    std::vector<double> edges{low};
    for (unsigned i = 1; i < bins; ++i)
        edges.push_back(
            tidy_edge(static_cast<double>(low * std::pow(static_cast<long double>(high) / low,
                                                         static_cast<long double>(i) / bins))));
    edges.push_back(high);
    return {std::move(edges), unit};
}

Bins Bins::linear(double low, double high, unsigned count, Unit unit) {
    check_range(low, high, unit);
    std::vector<double> edges{low};
    for (unsigned i = 1; i < count; ++i)
        edges.push_back(tidy_edge(low + (high - low) * i / count));
    edges.push_back(high);
    return {std::move(edges), unit};
}

Bins Bins::from_file(const std::string &path, Unit unit) {
    try {
        return {read_edges(path), unit};
    } catch (const Failure &failure) {
        fail("{}: {}", path, failure.what());
    }
}

std::vector<double> Bins::squared_chords() const {
    std::vector<double> squared;
    for (const double edge : edges_) {
        const double chord = 2 * std::sin(edge * unit_.radians() / 2);
        squared.push_back(edge >= unit_.half_turn * (1 - 1e-14) ? INFINITY : chord * chord);
    }
    return squared;
}

} // namespace softhfi::tpacf
