#include "util/softhfi/monitor/inspect.hpp"

#include "util/common/printable.hpp"
#include "util/common/text_table.hpp"
#include "util/softhfi/monitor/query.hpp"

#include <csignal>
#include <fmt/core.h>

namespace softhfi::command {
namespace {

constexpr int inspection_version = 1;
constexpr std::chrono::milliseconds inspect_timeout(10'000);

struct Column {
    const char *key;
    char alignment;
    const char *if_null = "-";
};

std::string cell(const Json &endpoint, const Json &item, const Column &column) {
    const Json &value = item.at(column.key);
    if (!value.is_string())
        return value.is_null() ? column.if_null : value.dump();
    if (std::string_view(column.key) == "peer")
        for (const Json &peer : endpoint.at("peers"))
            if (peer.at("address") == value && !peer.at("index").is_null())
                return fmt::format("{} #{}", value.get<std::string>(), peer["index"].dump());
    return value;
}

void show_list(const Json &endpoint, const char *key, const char *title,
               std::initializer_list<Column> columns) {
    const Json &items = endpoint.at(key);
    const auto count = endpoint.at("depths").at(key).get<size_t>();
    fmt::print("  {}: {}{}\n", title, count,
               items.size() < count ? fmt::format(", of which the first {}", items.size()) : "");
    if (items.empty())
        return;
    std::vector<TextRow> rows(1 + items.size());
    std::string alignment;
    for (const Column &column : columns) {
        alignment += column.alignment;
        rows[0].emplace_back(column.key);
        for (size_t i = 0; i < items.size(); ++i)
            rows[1 + i].push_back(cell(endpoint, items[i], column));
    }
    for (const std::string &line : line_up(rows, alignment))
        fmt::print("    {}\n", line);
}

void show_process(const Json &process) {
    fmt::print("Process {} ({}){}\n", process["pid"].dump(),
               printable(process["command"].get<std::string>()),
               process["rank"].is_null() ? "" : ", rank " + process["rank"].dump());
    for (const Json &endpoint : process["endpoints"]) {
        fmt::print("\nEndpoint {}\n", endpoint.at("address").get<std::string>());
        show_list(endpoint, "posted", "Posted receives",
                  {{"peer", '<', "any"},
                   {"tag", '<'},
                   {"ignore", '<'},
                   {"bytes", '>'},
                   {"context", '>'}});
        show_list(endpoint, "unexpected", "Unexpected messages",
                  {{"peer", '<'}, {"tag", '<'}, {"bytes", '>'}, {"context", '>'}});
        show_list(
            endpoint, "pending", "Pending operations",
            {{"operation", '<'}, {"peer", '<'}, {"tag", '<'}, {"bytes", '>'}, {"waits_for", '<'}});
        show_list(endpoint, "peers", "Peers",
                  {{"address", '<'},
                   {"index", '>'},
                   {"state", '<'},
                   {"wire", '<'},
                   {"queued", '>'},
                   {"unacknowledged", '>'},
                   {"unexpected", '>'},
                   {"pressure", '<'}});
    }
}

bool cannot_inspect(pid_t pid, const char *why) {
    fmt::print(stderr, "softhfi: process {} {}\n", pid, why);
    return false;
}

} // namespace

bool inspect(pid_t pid, bool json) {
    if (kill(pid, 0) != 0 && errno == ESRCH)
        return cannot_inspect(pid, "does not exist");
    const std::vector<DomainReport> domains = query_domains(inspect_timeout, pid);
    Json endpoints = Json::array();
    for (const DomainReport &domain : domains) {
        if (domain.answer.is_null())
            return cannot_inspect(pid, is_stopped(pid) ? "is stopped, so it cannot answer"
                                                       : "does not answer");
        for (Json endpoint : domain.answer.at("endpoints")) {
            endpoint.erase("serial");
            endpoints.push_back(std::move(endpoint));
        }
    }
    if (endpoints.empty())
        return cannot_inspect(pid, "has no SoftHFI endpoint, or has another user or network "
                                   "namespace; softhfi top lists the ones that can be asked");

    const Json process{{"version", inspection_version},
                       {"pid", pid},
                       {"rank", domains.front().answer.at("rank")},
                       {"command", domains.front().command},
                       {"endpoints", endpoints}};
    json ? print_json(process) : show_process(process);
    return true;
}

} // namespace softhfi::command
