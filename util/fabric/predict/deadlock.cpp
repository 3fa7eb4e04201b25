#include "util/fabric/predict/deadlock.hpp"

#include "util/common/text.hpp"

#include <fmt/format.h>

namespace softhfi::fabric {
namespace {

using RanksByAddress = std::map<std::string, uint32_t>;

// Open MPI and MPICH keep the MPI tag in the low bits of libfabric's.
constexpr uint64_t mpi_tag_bits = INT32_MAX;
constexpr uint64_t least_own_tag = mpi_tag_bits - UINT16_MAX; // Open MPI's own tags are negative

void for_each_endpoint(const Json &report, auto &&visit) {
    for (const Json &part : report)
        for (const Json &endpoint : part.value("endpoints", Json::array()))
            visit(endpoint);
}

uint64_t bits_of(const Json &text) {
    return text.is_string() ? std::stoull(text.get<std::string>(), nullptr, 16) : 0;
}

// The tags in a collective are the MPI's own, and would mean nothing to its user.
bool has_users_tags(const std::string &call) {
    const std::string name = lower_case(call);
    return std::ranges::any_of(
        std::array{"send", "recv", "probe", "mpi_wait", "mpi_test", "request"},
        [&](const char *part) { return name.find(part) != name.npos; });
}

Json operation(const char *kind, const Json &item, const RanksByAddress &ranks, bool tagged) {
    const auto peer =
        ranks.find(item.at("peer").is_string() ? item["peer"].get<std::string>() : "");
    Json result{{"operation", kind}, {"rank", peer != ranks.end() ? Json(peer->second) : Json()}};
    if (tagged)
        result["tag"] = (bits_of(item.value("ignore", Json())) & 1) != 0
                            ? Json()
                            : Json(bits_of(item.at("tag")) & mpi_tag_bits);
    return result;
}

Json describe_rank(const Process &process, const Json &report, const RanksByAddress &ranks) {
    const Json about = report.empty() ? Json::object() : report.front();
    const std::string call = about.value("call", "");
    const bool tagged = has_users_tags(call);
    Json waits = Json::array();
    Json unreceived = Json::array();
    if (about.contains("source")) {
        const auto or_any = [](const Json &value) { return value < 0 ? Json() : value; };
        waits.push_back({{"operation", "probe"},
                         {"rank", or_any(about["source"])},
                         {"tag", or_any(about["tag"])}});
    }
    for_each_endpoint(report, [&](const Json &endpoint) {
        for (const Json &item : endpoint.at("pending"))
            if (item.at("operation") == "send")
                waits.push_back(operation("send", item, ranks, tagged));
        // A synchronous send waits by receiving an acknowledgement. Untagged receives are the
        // MPI's.
        const bool sends = lower_case(call).ends_with("send");
        for (const Json &item : endpoint.at("posted"))
            if (const Json wait = operation(sends ? "send" : "receive", item, ranks, tagged);
                !item.at("tag").is_null() && std::ranges::count(waits, wait) == 0)
                waits.push_back(wait);
        for (const Json &item : endpoint.at("unexpected"))
            if (!item.at("tag").is_null() && (bits_of(item["tag"]) & mpi_tag_bits) < least_own_tag)
                unreceived.push_back(operation("send", item, ranks, true));
    });
    return {{"rank", process.rank},
            {"call", call},
            {"polls", process.wait.stance == Stance::spinning},
            {"waits_for", waits},
            {"unreceived", unreceived}};
}

std::string peer_text(const Json &wait) {
    return wait["rank"].is_null() ? "any rank" : "rank " + wait["rank"].dump();
}

std::string tag_text(const Json &wait) {
    return !wait.contains("tag")   ? ""
           : wait["tag"].is_null() ? " with any tag"
                                   : " with tag " + wait["tag"].dump();
}

std::string list_text(const Json &items, auto &&text_of) {
    constexpr size_t most_listed = 4;
    std::string text;
    for (size_t i = 0; i < std::min(items.size(), most_listed); ++i)
        text += (i == 0 ? "" : ", and") + text_of(items[i]);
    return items.size() > most_listed ? text + ", and more" : text;
}

} // namespace

Json describe_deadlock(const std::vector<const Process *> &processes) {
    std::multimap<uint32_t, std::pair<const Process *, Json>> reports;
    RanksByAddress ranks;
    for (const Process *process : processes) {
        const Json report = process->report.empty() ? Json::array() : Json::parse(process->report);
        for_each_endpoint(
            report, [&](const Json &endpoint) { ranks[endpoint.at("address")] = process->rank; });
        reports.insert({process->rank, {process, report}});
    }
    Json result = Json::array();
    for (const auto &[rank, entry] : reports)
        result.push_back(describe_rank(*entry.first, entry.second, ranks));
    return result;
}

std::string deadlock_text(const Json &ranks) {
    std::string text;
    for (const Json &rank : ranks) {
        const std::string call = rank["call"];
        text += fmt::format("  rank {} {}{}", rank["rank"].dump(),
                            rank["polls"] == true ? "polls" : "waits",
                            call.empty() ? "" : " in " + call);
        text += list_text(rank["waits_for"], [](const Json &wait) {
            return wait["operation"] == "send"
                       ? " for " + peer_text(wait) + " to receive its message" + tag_text(wait)
                       : " for a message from " + peer_text(wait) + tag_text(wait);
        });
        if (!rank["unreceived"].empty())
            text +=
                "\n    It has not received" + list_text(rank["unreceived"], [](const Json &sent) {
                    return " a message from " + peer_text(sent) + tag_text(sent);
                });
        text += '\n';
    }
    return text;
}

} // namespace softhfi::fabric
