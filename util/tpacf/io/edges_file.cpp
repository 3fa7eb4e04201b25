// "1,2" may be one edge or two, so the whole file is read with commas as delimiters, and again with
// commas as decimal marks.

#include "util/tpacf/io/edges_file.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_stream.hpp"

#include <algorithm>
#include <span>

namespace softhfi::tpacf {
namespace {

enum class Comma : uint8_t { delimiter, decimal_mark };

struct EdgeLine {
    size_t number;
    std::string_view text;

    [[nodiscard]] bool has(std::string_view part) const { return text.find(part) < text.size(); }
};

// The one or two numbers of a line, or none.
std::vector<double> numbers_in(const EdgeLine &line, Comma comma) {
    const char mark = comma == Comma::decimal_mark && line.has(",") ? ',' : '.';
    for (const char delimiter : {' ', ';', ','}) {
        if (delimiter == mark && !line.has("\""))
            break;
        Record record(delimiter, mark);
        record.read(line.text);
        std::vector<double> numbers;
        for (size_t i = 0; i < record.used() && !std::isnan(record.number(i)); ++i)
            numbers.push_back(record.number(i));
        if (numbers.size() == record.used() && numbers.size() <= 2)
            return numbers;
    }
    return {};
}

std::vector<double> numbers_either_way(const EdgeLine &line) {
    std::vector<double> numbers = numbers_in(line, Comma::delimiter);
    return numbers.empty() ? numbers_in(line, Comma::decimal_mark) : numbers;
}

// True if the first line is a title, and not an edge or a damaged edge.
bool starts_with_title(std::span<const EdgeLine> lines, bool below_title) {
    std::string_view text = lines[0].text;
    text.remove_prefix(std::min(text.find_first_not_of("\",; \t"), text.size()));
    if (!numbers_either_way(lines[0]).empty() || text.find_first_of("0123456789.+-") == 0 ||
        is_missing_value(text.substr(0, text.find_first_of(" \t,;\""))))
        return false;
    if (!below_title || lines.size() == 1)
        return true;
    // A bin that has lost its start still ends where the next begins.
    const std::vector<double> next = numbers_either_way(lines[1]);
    const auto ends_there = [&](const char *delimiters, char mark) {
        return parse_number(text.substr(text.find_last_of(delimiters) + 1), mark) == next[0];
    };
    return next.size() != 2 || !(ends_there(" \t,;", '.') || ends_there(" \t;", ','));
}

struct EdgeList {
    std::vector<double> edges;
    size_t width = 0;
    size_t lines_read = 0;
    std::string fault;

    [[nodiscard]] bool is_sound() const {
        return fault.empty() && edges.size() >= 2 &&
               std::ranges::adjacent_find(edges, std::greater_equal()) == edges.end();
    }
};

EdgeList list_edges(std::span<const EdgeLine> lines, Comma comma) {
    EdgeList list;
    for (const EdgeLine &line : lines) {
        const std::vector<double> numbers = numbers_in(line, comma);
        if (numbers.empty() || (list.width != 0 && numbers.size() != list.width)) {
            list.fault = fmt::format("line {}: expected one edge on every line, or two, and not {}",
                                     line.number, excerpt(line.text));
            break;
        }
        list.width = numbers.size();
        if (list.width == 2 && list.edges.empty())
            list.edges.push_back(numbers[0]);
        if (list.width == 2 &&
            !(std::abs(numbers[0] - list.edges.back()) <= 1e-9 * list.edges.back())) {
            list.fault = fmt::format("line {}: the bin starts at {}, but the last ended at {}",
                                     line.number, numbers[0], list.edges.back());
            break;
        }
        list.edges.push_back(numbers.back());
        ++list.lines_read;
    }
    return list;
}

// True if, with commas as delimiters, the lines are bins in rising order. They may have gaps.
bool may_be_bins(std::span<const EdgeLine> lines) {
    std::vector<double> last{-1, -1};
    for (const EdgeLine &line : lines) {
        const std::vector<double> bin = numbers_in(line, Comma::delimiter);
        if (bin.size() != 2 || bin[0] >= bin[1] || bin[0] <= last[0] || bin[1] <= last[1])
            return false;
        last = bin;
    }
    return true;
}

EdgeList choose_edges(std::span<const EdgeLine> lines) {
    EdgeList parted = list_edges(lines, Comma::delimiter);
    EdgeList marked = list_edges(lines, Comma::decimal_mark);
    if (!marked.is_sound())
        return !parted.is_sound() && marked.lines_read > parted.lines_read ? marked : parted;
    if (parted.is_sound() && parted.edges == marked.edges)
        return parted;

    const auto has = [](const char *part) {
        return [part](const EdgeLine &line) { return line.has(part); };
    };
    if (marked.width == 2 || std::ranges::any_of(lines, has(",0"))) // as in 0,01
        return marked;
    // Decimals would hardly join up twice by chance.
    if (parted.is_sound() && lines.size() > 2)
        return parted;
    if (may_be_bins(lines) || std::ranges::any_of(lines, has(".")))
        fail("{}its commas may be decimal marks or may part two edges: write decimal points, and "
             "blanks between a bin's edges",
             parted.fault.empty() ? "" : parted.fault + "; ");
    return marked;
}

} // namespace

std::vector<double> read_edges(const std::string &path, std::optional<char> decimal_mark) {
    const TextStream stream(path);
    if (!stream.head_is_all())
        fail("this is too long for a list of edges");
    std::vector<EdgeLine> all;
    size_t number = 0;
    for (const std::string_view text : split(stream.head(), '\n'))
        if (++number; !starts_comment(text) && text.find_first_not_of(",;") < text.size())
            all.push_back({number, text});

    std::span<const EdgeLine> lines = all;
    while (!lines.empty() && starts_with_title(lines, lines.size() < all.size())) {
        for (const std::string_view word : split(lines[0].text, ' '))
            if (parse_number(word) || parse_number(word, ','))
                fail("line {}: {} may hold an edge: begin it with # if it is a title",
                     lines[0].number, excerpt(lines[0].text));
        lines = lines.subspan(1);
    }
    EdgeList list = !decimal_mark ? choose_edges(lines)
                                  : list_edges(lines, decimal_mark == ',' ? Comma::decimal_mark
                                                                          : Comma::delimiter);
    if (!list.fault.empty())
        fail("{}", list.fault);
    if (list.edges.size() < 2)
        fail("there are fewer than two edges");
    return std::move(list.edges);
}

} // namespace softhfi::tpacf
