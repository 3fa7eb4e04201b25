#include "util/softhfi/monitor/top.hpp"

#include "prov/base/error.hpp"
#include "util/common/text_table.hpp"
#include "util/softhfi/monitor/query.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <thread>
#include <unistd.h>

namespace softhfi::command {
namespace {

using Reports = std::vector<DomainReport>;

constexpr int sample_version = 1;
constexpr std::chrono::milliseconds top_timeout(2000);

// An endpoint's counters as they grew between two reports.
struct Growth {
    const Json &before;
    const Json &after;
    double seconds;

    [[nodiscard]] double of(std::initializer_list<const char *> names) const {
        uint64_t sum = 0;
        for (const char *name : names)
            sum += after.value(name, uint64_t{0}) - before.value(name, uint64_t{0});
        return static_cast<double>(sum);
    }
    [[nodiscard]] double rate(std::initializer_list<const char *> names) const {
        return of(names) / seconds;
    }
    [[nodiscard]] Json share(const char *part, const char *rest) const {
        return of({part, rest}) > 0 ? Json(of({part}) / of({part, rest})) : Json();
    }
};

void add_rates(Json &row, const Growth &growth) {
    row["rates"] = {
        {"sent", growth.rate({"tiny_sent", "short_sent", "eager_sent", "rendezvous_sent",
                              "rma_writes", "rma_reads", "atomics"})},
        {"received", growth.rate({"messages_received", "remote_accesses"})},
        {"bytes_sent", growth.rate({"pio_bytes", "sdma_bytes"})},
        {"bytes_received", growth.rate({"eager_bytes", "tid_bytes"})},
        {"credit_stalls", growth.rate({"credit_stalls", "window_stalls"})},
        {"resends", growth.rate({"retransmits", "windows_repaired"})}};
    row["shares"] = {{"pio", growth.share("pio_bytes", "sdma_bytes")},
                     {"sdma", growth.share("sdma_bytes", "pio_bytes")},
                     {"tid", growth.share("tid_bytes", "eager_bytes")}};
}

Json endpoint_row(const DomainReport &domain, const Json &endpoint, const Reports &earlier) {
    Json row{{"pid", domain.pid},
             {"rank", domain.answer.at("rank")},
             {"command", domain.command},
             {"address", endpoint.at("address")},
             {"rates", nullptr},
             {"shares", nullptr},
             {"depths", endpoint.at("depths")},
             {"counters", endpoint.at("counters")}};
    const auto same = std::ranges::find(earlier, domain.name, &DomainReport::name);
    if (same == earlier.end() || same->answer.is_null())
        return row;
    const double seconds = 1e-9 * (domain.answer.at("time_ns").get<double>() -
                                   same->answer.at("time_ns").get<double>());
    for (const Json &old : same->answer.at("endpoints"))
        if (old.at("serial") == endpoint.at("serial"))
            add_rates(row, {old.at("counters"), endpoint.at("counters"), seconds});
    return row;
}

Json sample_of(const Reports &earlier, const Reports &now) {
    Json endpoints = Json::array();
    Json silent = Json::array();
    for (const DomainReport &domain : now) {
        if (!domain.answer.is_null())
            for (const Json &endpoint : domain.answer.at("endpoints"))
                endpoints.push_back(endpoint_row(domain, endpoint, earlier));
        else if (silent.empty() || silent.back()["pid"] != domain.pid)
            silent.push_back({{"pid", domain.pid},
                              {"command", domain.command},
                              {"stopped", is_stopped(domain.pid)}});
    }
    return {{"version", sample_version}, {"endpoints", endpoints}, {"silent", silent}};
}

// At most three digits, and a decimal prefix.
std::string brief(const Json &number) {
    if (number.is_null())
        return "-";
    auto value = number.get<double>();
    std::string_view prefixes = " kMGTPE";
    for (; value >= 999.5; value /= 1000)
        prefixes.remove_prefix(1);
    if (prefixes.front() == ' ')
        return fmt::format("{:.0f}", value);
    return fmt::format("{:.{}f}{}", value, value < 9.95 ? 1 : 0, prefixes.front());
}

TextRow table_row(Json endpoint) { // a copy, so that what is missing reads as null
    const auto address = endpoint["address"].get<std::string>();
    TextRow row{endpoint["pid"].dump(), endpoint["rank"].is_null() ? "-" : endpoint["rank"].dump(),
                endpoint["command"].get<std::string>(), address.substr(address.find(':') + 1)};
    for (const char *rate : {"sent", "received", "bytes_sent", "bytes_received"})
        row.push_back(brief(endpoint["rates"][rate]));
    for (const char *name : {"pio", "sdma", "tid"}) {
        const Json &share = endpoint["shares"][name];
        row.push_back(share.is_null() ? "-" : fmt::format("{:.0f}%", 100 * share.get<double>()));
    }
    for (const char *rate : {"credit_stalls", "resends"})
        row.push_back(brief(endpoint["rates"][rate]));
    for (const char *depth : {"posted", "unexpected", "pending"})
        row.push_back(brief(endpoint["depths"][depth]));
    return row;
}

std::vector<std::string> table_of(const Json &sample) {
    std::vector<TextRow> rows{{"PID", "RANK", "COMMAND", "PORT", "SENT", "RECV", "OUT", "IN", "PIO",
                               "SDMA", "TID", "STALL", "RESEND", "POST", "UNEXP", "PEND"}};
    for (const Json &endpoint : sample["endpoints"])
        rows.push_back(table_row(endpoint));
    for (const Json &process : sample["silent"])
        rows.push_back({process["pid"].dump(), "-", process["command"].get<std::string>(),
                        process["stopped"] == true ? "is stopped" : "does not answer"});
    if (rows.size() == 1)
        rows.push_back({"none of your processes has an endpoint here"});
    return line_up(rows, ">><>>>>>>>>>>>>>");
}

// Draws over the last table, and no more than the terminal holds.
void fill_screen(std::vector<std::string> lines) {
    winsize size{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    if (size.ws_row > 2 && lines.size() >= size.ws_row) {
        const size_t hidden = lines.size() - (size.ws_row - 2U);
        lines.resize(size.ws_row - 2U);
        lines.push_back(fmt::format("and {} more", hidden));
    }
    fmt::print("\x1b[H\x1b[2J");
    for (const std::string &line : lines)
        fmt::print("{}\n", line.substr(0, size.ws_col > 0 ? size.ws_col : line.size()));
}

} // namespace

void top(const TopOptions &options) {
    const bool terminal = isatty(STDOUT_FILENO) != 0;
    const uint64_t count = options.count.value_or(terminal ? UINT64_MAX : 1);
    Reports earlier = query_domains(top_timeout);
    for (uint64_t shown = 0; shown < count; ++shown) {
        std::this_thread::sleep_for(std::chrono::duration<double>(options.interval));
        Reports now = query_domains(top_timeout);
        const Json sample = sample_of(earlier, now);
        earlier = std::move(now);
        if (options.json) {
            print_json(sample);
        } else if (terminal && !options.count) {
            fill_screen(table_of(sample));
        } else {
            fmt::print("{}", shown > 0 ? "\n" : "");
            for (const std::string &line : table_of(sample))
                fmt::print("{}\n", line);
        }
        checked(std::fflush(stdout), "standard output");
    }
}

} // namespace softhfi::command
