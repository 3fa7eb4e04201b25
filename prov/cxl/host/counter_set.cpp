#include "prov/cxl/host/counter_set.hpp"

#include <mutex>
#include <sstream>

namespace softhfi::cxl {

void CounterSet::add(const char *name, uint64_t value) {
    const auto found = std::ranges::find(counters_, std::string_view(name), &Counter::name);
    if (found == counters_.end())
        counters_.push_back({name, value});
    else
        found->value += value;
}

std::string CounterSet::to_text() const {
    std::string text;
    for (const Counter &counter : counters_)
        text += counter.name + (' ' + std::to_string(counter.value) + '\n');
    return text;
}

// The names are kept for ever, since the application may keep the pointers.
CounterSet CounterSet::from_text(const std::string &text) {
    static std::mutex mutex;
    static auto *const names = new std::set<std::string>;
    const std::lock_guard lock(mutex);
    CounterSet set;
    std::istringstream words(text);
    words.imbue(std::locale::classic());
    uint64_t value = 0;
    for (std::string name; words >> name >> value;)
        set.counters_.push_back({names->insert(name).first->c_str(), value});
    return set;
}

uint64_t CounterSet::operator[](std::string_view name) const noexcept {
    const auto found = std::ranges::find(counters_, name, &Counter::name);
    return found == counters_.end() ? 0 : found->value;
}

void CounterSet::add(const Link &link, const LinkSettings &settings) {
    for (const Direction direction : {Direction::d2h, Direction::h2d}) {
        const bool h2d = direction == Direction::h2d;
        const Traffic &traffic = h2d ? link.packing().sent : link.packing().received;
        uint64_t lines = 0;
        for (unsigned channel = channel_count; channel-- > 0;) {
            for (unsigned opcode = 0; opcode < opcode_count; ++opcode) {
                const uint64_t count = traffic.messages[channel][opcode];
                if (const char *name =
                        opcode_name(direction, static_cast<Channel>(channel), opcode))
                    add(name, count);
                lines += carries_data(static_cast<Channel>(channel)) ? count : 0;
            }
        }
        add(h2d ? "h2d_flits" : "d2h_flits", traffic.flits);
        add(h2d ? "h2d_io_flits" : "d2h_io_flits", traffic.io_flits);
        add(h2d ? "h2d_data_bytes" : "d2h_data_bytes", lines * line_bytes);
        add(h2d ? "h2d_modelled_ns" : "d2h_modelled_ns",
            static_cast<uint64_t>(static_cast<double>(traffic.flits) * settings.flit_ns()));
    }
    add("crc_errors", link.crc_errors());
    add("replays", link.replays());
    add("credit_stalls", link.packing().credit_stalls);
    add("power_downs", link.arbiter().power_downs);
    add("power_ups", link.arbiter().power_ups);
}

void CounterSet::add(const HomeAgent &home) {
    add("requests_unsnooped", home.counts().filtered);
    add("requests_delayed", home.counts().delayed);
    add("snoops_for_host", home.counts().host_snoops);
    add("snoops_for_page", home.counts().page_snoops);
    add("bogus_data", home.counts().bogus_data);
    add("poisoned_lines", home.poisoned().size());
}

void CounterSet::add_efficiency() {
    const auto share_ppm = [&](const char *bytes, const char *flits) {
        const auto total = static_cast<double>(std::max<uint64_t>((*this)[flits] * wire_bytes, 1));
        return static_cast<uint64_t>(1e6 * static_cast<double>((*this)[bytes]) / total);
    };
    add("h2d_efficiency_ppm", share_ppm("h2d_data_bytes", "h2d_flits"));
    add("d2h_efficiency_ppm", share_ppm("d2h_data_bytes", "d2h_flits"));
}

} // namespace softhfi::cxl
