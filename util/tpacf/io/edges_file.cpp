// "1,2" may be one edge or two. So the file is read with each delimiter and decimal mark, and is
// refused if two readings make sense.

#include "util/tpacf/io/edges_file.hpp"

#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/formats.hpp"
#include "util/tpacf/io/record.hpp"
#include "util/tpacf/io/text_stream.hpp"

#include <algorithm>

namespace softhfi::tpacf {
namespace {

// No word of a title may be a value, or it could be a damaged edge.
bool is_edges_title(std::string line) {
    std::ranges::replace_if(line, [](char c) { return c == ',' || c == ';' || c == '"'; }, ' ');
    return std::ranges::none_of(cells_of(line, ' '), [](const std::string &word) {
        return is_value(word, '.') || word.find_first_of("0123456789.") == 0;
    });
}

// A header may state the unit as in "theta [deg]", "theta_deg" or ECSV's "unit: deg". Prose is not
// read, and nor are single letters such as (d). This calls `take` with each word and its unit.
void for_each_stated_unit(std::string text, auto &&take) {
    std::ranges::replace_if(
        text, [](char c) { return std::string_view("#,;\"{}\t\n").find(c) != std::string::npos; },
        ' ');
    for (size_t at = 0; (at = text.find(" / ", at)) != text.npos;) // as in astropy's "Mpc / h"
        text.replace(at, 3, "/");
    std::string_view before;
    for (const std::string_view word : split(text, ' ')) {
        const size_t mark = word.find_last_of("([_");
        const std::string_view name = mark == word.npos   ? (before == "unit:" ? word : "")
                                      : word[mark] == '_' ? word.substr(mark + 1)
                                                          : unbracketed(word.substr(mark));
        if (name.size() > 1)
            take(word, name);
        before = word;
    }
}

// The file, read in one way.
struct EdgeList {
    EdgeList(std::string_view text, char delimiter, char decimal_mark) {
        Record record(delimiter, decimal_mark);
        for (const std::string_view line : split(text, '\n')) {
            record.read(line);
            ++lines;
            if (record.used() == 0 || (rows.empty() && is_edges_title(std::string(line))))
                continue;
            std::vector<double> &row = rows.emplace_back();
            for (size_t i = 0; i < record.used(); ++i)
                row.push_back(record.number(i));
            if (row.size() > 2 || row.size() != rows[0].size() || std::isnan(row[0] + row.back())) {
                fault = fmt::format("line {}: expected one edge on every line, or two, and not {}; "
                                    "begin a title with #",
                                    lines, excerpt(line));
                is_numbers = false;
                return;
            }
            add(row);
        }
    }

    void add(const std::vector<double> &row) {
        if (row.size() == 2 && edges.empty())
            edges.push_back(row[0]);
        if (row.size() == 2 && fault.empty() &&
            std::abs(row[0] - edges.back()) > 1e-9 * edges.back())
            fault = fmt::format("line {}: the bin starts at {}, but the last ended at {}", lines,
                                row[0], edges.back());
        edges.push_back(row.back());
    }

    // True if the rows are edges or bins in rising order. The bins may have gaps.
    [[nodiscard]] bool rises() const {
        const auto falls = [](const auto &row, const auto &next) {
            return next[0] <= row[0] || next.back() <= row.back();
        };
        const auto is_empty = [](const auto &row) { return row.size() == 2 && row[0] >= row[1]; };
        return is_numbers && std::ranges::adjacent_find(rows, falls) == rows.end() &&
               std::ranges::none_of(rows, is_empty);
    }

    std::vector<std::vector<double>> rows;
    std::vector<double> edges;
    size_t lines = 0;
    bool is_numbers = true;
    std::string fault;
};

// With the delimiter under which most of it is numbers.
EdgeList list_edges(std::string_view text, char decimal_mark) {
    EdgeList best(text, ' ', decimal_mark);
    for (const char delimiter : {';', ','})
        if (EdgeList other(text, delimiter, decimal_mark);
            !best.is_numbers && (other.is_numbers || other.lines > best.lines))
            best = std::move(other);
    return best;
}

EdgeList choose_edges(std::string_view text) {
    EdgeList points = list_edges(text, '.');
    EdgeList commas = list_edges(text, ',');
    if (!commas.rises() || points.edges == commas.edges)
        return points.is_numbers || points.lines >= commas.lines ? points : commas;
    if (!points.rises())
        return commas;
    // Decimals would hardly join up twice by chance.
    if (points.fault.empty() && points.rows.size() > 2)
        return points;
    fail("{}its commas may be decimal marks or may part two edges: give --edges-decimal comma or "
         "--edges-decimal point",
         points.fault.empty() ? "" : points.fault + "; ");
}

std::vector<double> read_list(const std::string &path, std::optional<char> decimal_mark,
                              auto &&take_unit) {
    const TextStream stream(path);
    if (!stream.head_is_all())
        fail("this is too long for a list of edges");
    if (const auto format = foreign_format(stream.head()))
        fail("tpacf does not read {}: write the edges as text", *format);
    for_each_stated_unit(std::string(stream.head()), take_unit);
    EdgeList list =
        decimal_mark ? list_edges(stream.head(), *decimal_mark) : choose_edges(stream.head());
    if (!list.fault.empty())
        fail("{}", list.fault);
    if (list.edges.size() < 2)
        fail("there are fewer than two edges");
    return std::move(list.edges);
}

} // namespace

std::vector<double> read_edges(const std::string &path, Unit unit,
                               std::optional<char> decimal_mark) {
    return read_list(path, decimal_mark, [&](std::string_view word, std::string_view name) {
        if (const auto stated = parse_unit(name); stated && stated != unit && stated != hours)
            fail("it says {0}, but --unit is {1}: give --unit {2}, or correct the file",
                 excerpt(word), unit.name, stated->name);
        if (!length_unit(name).empty())
            fail("it says {}, but these must be angles: see --mode", excerpt(word));
    });
}

std::vector<double> read_edges_in_space(const std::string &path, CommonUnit &unit,
                                        std::optional<char> decimal_mark) {
    return read_list(path, decimal_mark, [&](std::string_view word, std::string_view name) {
        if (const auto stated = parse_unit(name); stated && stated != hours)
            fail("it says {}, but only mode theta has edges that are angles", excerpt(word));
        unit.add(length_unit(name), path);
    });
}

} // namespace softhfi::tpacf
