#include "util/softhfi/monitor/inspect.hpp"

#include "util/common/printable.hpp"
#include "util/common/text_table.hpp"
#include "util/softhfi/monitor/query.hpp"

#include <csignal>
#include <fmt/format.h>
#include <map>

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

bool report_silence(pid_t pid, bool stopped) {
    return cannot_inspect(pid, stopped ? "is stopped, so it cannot answer" : "does not answer");
}

// What the processes that were asked have said.
struct Answers {
    std::map<pid_t, Json> processes; // those that have endpoints
    std::map<pid_t, bool> silent;    // true for one that is stopped
};

Answers gather(const std::vector<DomainReport> &domains) {
    Answers answers;
    for (const DomainReport &domain : domains) {
        if (domain.answer.is_null()) {
            answers.silent[domain.pid] = is_stopped(domain.pid);
            continue;
        }
        for (Json endpoint : domain.answer.at("endpoints")) {
            endpoint.erase("serial");
            const Json heading{{"version", inspection_version},
                               {"pid", domain.pid},
                               {"rank", domain.answer.at("rank")},
                               {"command", domain.command}};
            Json &process = answers.processes.try_emplace(domain.pid, heading).first->second;
            process["endpoints"].push_back(std::move(endpoint));
        }
    }
    return answers;
}

// Shows a launcher's descendants by rank. Returns false if some of them gave no answer.
bool show_job(pid_t launcher, const Answers &answers, bool json) {
    std::vector<Json> processes;
    Json silent = Json::array();
    for (const auto &[pid, process] : answers.processes)
        if (!answers.silent.contains(pid))
            processes.push_back(process);
    std::ranges::stable_sort(processes, {}, [](const Json &each) { return each.at("rank"); });
    for (const auto &[pid, stopped] : answers.silent)
        silent.push_back({{"pid", pid}, {"stopped", stopped}});

    if (json)
        print_json({{"version", inspection_version},
                    {"pid", launcher},
                    {"processes", processes},
                    {"silent", silent}});
    else
        for (const Json &process : processes) {
            fmt::print("{}", &process == processes.data() ? "" : "\n");
            show_process(process);
        }
    for (const auto &[pid, stopped] : answers.silent)
        report_silence(pid, stopped);
    return answers.silent.empty();
}

} // namespace

bool inspect(pid_t pid, bool json) {
    if (kill(pid, 0) != 0 && errno == ESRCH)
        return cannot_inspect(pid, "does not exist");
    const Answers answers = gather(query_domains(inspect_timeout, pid));
    if (answers.silent.contains(pid))
        return report_silence(pid, answers.silent.at(pid));
    if (answers.processes.contains(pid)) {
        json ? print_json(answers.processes.at(pid)) : show_process(answers.processes.at(pid));
        return true;
    }
    if (answers.processes.empty() && answers.silent.empty())
        return cannot_inspect(pid, "has no SoftHFI endpoint, nor has any process that it started, "
                                   "or it has another user or network namespace; softhfi top lists "
                                   "the ones that can be asked");
    return show_job(pid, answers, json);
}

} // namespace softhfi::command
