#include "util/fabric/driver/host_profile.hpp"

#include "util/fabric/config/section.hpp"

namespace softhfi::fabric {
namespace {

constexpr int64_t profile_version = 1;

// Calls visit(table, key, member) for each setting, in the order of a file.
void for_each_setting(auto &profile, auto &&visit) {
    auto &costs = profile.costs;
    visit("cpu", "speed", costs.cpu_speed);
    visit("software", "send", costs.send);
    visit("software", "receive", costs.receive);
    visit("software", "control", costs.control);
    visit("software", "poll", costs.poll);
    visit("software", "copy_rate", costs.copy_rate);
    visit("software", "progress_delay", costs.progress_delay);
    visit("pio", "packet", costs.pio_packet);
    visit("pio", "rate", costs.pio_rate);
    visit("sdma", "above", costs.sdma_above);
    visit("sdma", "call", costs.sdma_call);
    visit("sdma", "start", costs.sdma_start);
    visit("sdma", "pin_rate", costs.pin_rate);
    visit("sdma", "tid_call", costs.tid_call);
    visit("pcie", "latency", profile.pcie_latency);
    visit("pcie", "payload_latency", profile.payload_latency);
    visit("pcie", "rate", profile.pcie_rate);
    visit("local", "latency", profile.local_latency);
    visit("local", "rate", costs.local_rate);
}

void read_setting(Section &table, std::string_view key, Ticks &value) {
    // A poll must move the clock, and a latency is the lookahead of the ranks.
    const bool positive = key == "poll" || key == "latency";
    value =
        table.time(key, value, positive ? "1ns" : "0s", key == "progress_delay" ? "10s" : "10ms");
}

void read_setting(Section &table, std::string_view key, double &value) {
    value = table.number(key, value, HostProfile::least_rate, HostProfile::most_rate);
}

void read_setting(Section &table, std::string_view key, uint64_t &value) {
    value = table.number<uint64_t>(key, value, 0, 1 << 30);
}

std::string value_text(Ticks time) {
    const auto [unit, scale] = time >= 1ms   ? std::pair("ms", 1e3)
                               : time >= 1us ? std::pair("us", 1e6)
                                             : std::pair("ns", 1e9);
    return fmt::format("\"{:.5g}{}\"", seconds(time) * scale, unit);
}

std::string value_text(double number) {
    return fmt::format("{:.5g}", number);
}

std::string value_text(uint64_t count) {
    return std::to_string(count);
}

} // namespace

// softhfi_predict(7) says where these come from.
HostProfile HostProfile::xeon() {
    return {.costs = {.cpu_speed = 1,
                      .poll = 50ns,
                      .send = 282ns,
                      .receive = 91ns,
                      .control = 95ns,
                      .progress_delay = 10ms,
                      .pio_packet = 10ns,
                      .pio_rate = 12.1,
                      .copy_rate = 12.2,
                      .sdma_above = 16000,
                      .sdma_call = 800ns,
                      .sdma_start = 1650ns,
                      .pin_rate = 28,
                      .tid_call = 5260ns,
                      .local_rate = 4.2},
            .pcie_latency = 790ns,
            .payload_latency = 88ns,
            .pcie_rate = 14,
            .local_latency = 100ns};
}

HostProfile HostProfile::read(const std::string &path) {
    const toml::table document = parse_toml(read_text(path), path);
    Section file(path, {}, &document, nullptr);
    if (const toml::node *version = file.find("version");
        version == nullptr || version->value_exact<int64_t>() != profile_version)
        file.fail(version, fmt::format("expected version = {}, the only version of a host profile "
                                       "that this program reads",
                                       profile_version));
    HostProfile profile = xeon();
    std::vector<Section> tables;
    for_each_setting(profile, [&](std::string_view table, std::string_view key, auto &value) {
        if (tables.empty() || tables.back().name() != table)
            tables.push_back(file.section(table));
        read_setting(tables.back(), key, value);
    });
    for (const Section &table : tables)
        table.refuse_other_keys();
    file.refuse_other_keys();
    return profile;
}

std::string HostProfile::text() const {
    std::string result = fmt::format("version = {}\n", profile_version);
    std::string_view current;
    for_each_setting(*this, [&](std::string_view table, std::string_view key, const auto &value) {
        if (std::exchange(current, table) != table)
            result += fmt::format("\n[{}]\n", table);
        result += fmt::format("{} = {}\n", key, value_text(value));
    });
    return result;
}

} // namespace softhfi::fabric
