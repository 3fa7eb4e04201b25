#include "util/fabric/predict/result.hpp"

#include "util/common/text_table.hpp"
#include "util/fabric/predict/deadlock.hpp"

#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

constexpr int result_version = 1;
constexpr size_t most_ranks_shown = 64;
constexpr size_t most_links_shown = 5;

Json rank_json(const Prediction::Rank &rank) {
    const Ticks whole = rank.ended - rank.started;
    // Threads that compute side by side may have spent more than has passed.
    const Ticks software = std::min(rank.spent.software, whole);
    const Ticks computing = std::min(rank.spent.computing, whole - software);
    return {{"rank", rank.rank},
            {"host", rank.host},
            {"seconds", seconds(whole)},
            {"computing", seconds(computing)},
            {"software", seconds(software)},
            {"waiting", seconds(whole - computing - software)}};
}

std::string ranks_text(const Json &ranks) {
    const std::array<std::string, 4> times{"seconds", "computing", "software", "waiting"};
    std::vector<TextRow> rows{{"rank", "host", "time", "computing", "software", "waiting"}};
    const auto add = [&](TextRow row, auto &&time_of) {
        for (const std::string &key : times)
            row.push_back(time_text(time_of(key)));
        rows.push_back(std::move(row));
    };
    for (size_t i = 0; i < std::min(ranks.size(), most_ranks_shown); ++i)
        add({ranks[i]["rank"].dump(), ranks[i]["host"]},
            [&](const std::string &key) { return ranks[i][key].get<double>(); });
    add({"mean", ""}, [&](const std::string &key) {
        double sum = 0;
        for (const Json &rank : ranks)
            sum += rank[key].get<double>();
        return sum / static_cast<double>(ranks.size());
    });
    return (ranks.size() > most_ranks_shown
                ? fmt::format("\nThe first {} ranks (--json has them all)\n", most_ranks_shown)
                : "\nRanks\n") +
           indented_table(std::move(rows), "><>>>>");
}

std::string links_text(const Json &links) {
    std::vector<TextRow> rows{{"from", "to", "load"}};
    for (size_t i = 0; i < std::min(links.size(), most_links_shown); ++i)
        rows.push_back({links[i]["from"], links[i]["to"],
                        fmt::format("{:.1f}%", 100 * links[i]["load"].get<double>())});
    return links.empty() ? "" : "\nBusiest links\n" + indented_table(std::move(rows), "<<>");
}

} // namespace

std::string time_text(double seconds) {
    return seconds >= 1      ? fmt::format("{:.3f} s", seconds)
           : seconds >= 1e-3 ? fmt::format("{:.3f} ms", seconds * 1e3)
                             : fmt::format("{:.3f} us", seconds * 1e6);
}

Json result_json(const Prediction &prediction, bool command_failed, uint64_t seed) {
    const bool deadlock = !prediction.deadlock().is_null();
    Json result{{"version", result_version},
                {"outcome", deadlock         ? "deadlock"
                            : command_failed ? "failed"
                                             : "finished"},
                {"seconds", seconds(prediction.time())},
                {"digest", prediction.digest()},
                {"seed", seed},
                {"packets", prediction.packets()},
                {"caveats", prediction.caveats()},
                {"ranks", Json::array()},
                {"busiest", Json::parse(as_json({prediction.busiest()}))["busiest"]}};
    for (const Prediction::Rank &rank : prediction.ranks())
        result["ranks"].push_back(rank_json(rank));
    if (deadlock)
        result["deadlock"] = prediction.deadlock();
    return result;
}

std::string result_text(const Json &result) {
    const std::string time = time_text(result["seconds"]);
    const std::string digest = result["digest"];
    std::string text;
    if (result["outcome"] == "deadlock")
        text = fmt::format("Deadlock after {} of modelled time:\n{}", time,
                           deadlock_text(result["deadlock"]));
    else if (result["outcome"] == "failed")
        text = fmt::format("The command failed after {} of modelled time.\n", time);
    else
        text = ranks_text(result["ranks"]) + links_text(result["busiest"]) +
               fmt::format("\nPredicted time: {}, from the ranks' start to their end (digest {})\n",
                           time, digest);
    for (const Json &caveat : result["caveats"])
        text += fmt::format("Note: {}.\n", caveat.get<std::string>());
    return text;
}

} // namespace softhfi::fabric
