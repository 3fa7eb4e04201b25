#include "util/fabric/report/query.hpp"

#include "util/common/failure.hpp"
#include "util/fabric/report/report.hpp"

namespace softhfi::fabric {

std::vector<std::string> Query::words() const {
    std::vector<std::string> result{
        "report", std::string(1, static_cast<char>('0' + static_cast<int>(format))), from, to};
    result.insert(result.end(), sections.begin(), sections.end());
    return result;
}

Query Query::of(const std::vector<std::string> &words) {
    constexpr ptrdiff_t fixed = 4;
    if (std::ssize(words) < fixed || words[1].size() != 1)
        fail("use softhfi report for reports");
    return {static_cast<Format>(words[1][0] - '0'),
            {words.begin() + fixed, words.end()},
            words[2],
            words[3]};
}

std::vector<std::string> Query::warnings(const Topology &topology) const {
    std::vector<std::string> result;
    for (const auto &[option, pattern] : {std::pair("--from", from), std::pair("--to", to)})
        if (const auto hosts = pattern.empty() ? std::vector<NodeId>{} : topology.select(pattern);
            hosts.size() > 1)
            result.push_back(fmt::format("{} names {} hosts, and the path is that of the first, {}",
                                         option, hosts.size(), topology.name(hosts.front())));
    return result;
}

std::vector<Table> Query::tables(const Model &model) const {
    std::vector<Table> result;
    for (const std::string &section : sections)
        if (std::ranges::find(result, section, &Table::name) == result.end())
            result.push_back(report_section(model, section));
    if (!from.empty())
        result.push_back(report_path(model, from, to));
    return result;
}

std::string Query::print(const std::vector<Table> &tables) const {
    return format == Format::json ? as_json(tables) : as_text(tables);
}

} // namespace softhfi::fabric
