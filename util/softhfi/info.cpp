#include "softhfi/info.hpp"

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/parameters.hpp"
#include "base/topology.hpp"
#include "hfi/config.hpp"
#include "softhfi/diagnosis.hpp"
#include "softhfi/environment.hpp"

#include <fmt/core.h>

namespace softhfi::command {
namespace {

void heading(const char *title) {
    fmt::print("\n{}\n", title);
}

void row(std::string_view label, std::string_view text) {
    fmt::print("  {:<24} {}\n", label, text);
}

void show_adapter() {
    heading("Adapter, for each endpoint");
    const hfi::Config config;
    row("PIO blocks", fmt::format("{} bytes each: {} for each local peer, {} for the network",
                                  wire::block_bytes, wire::lane_blocks, config.pio_blocks));
    row("receive contexts", std::to_string(hfi::receive_contexts));
    row("RSM", fmt::format("{} rules, a map of {} entries", hfi::rsm_rules, hfi::rsm_map_entries));
    row("eager buffers",
        fmt::format("{} of {} KiB", wire::eager_buffer_count, wire::eager_buffer_bytes >> 10));
    row("SDMA engines",
        fmt::format("{}, with {} descriptors each", hfi::sdma_engines, hfi::sdma_descriptors));
    row("TID array", fmt::format("{} entries of {} KiB, {} flows", config.tid_entries,
                                 hfi::tid_entry_bytes >> 10, hfi::tid_flows));
    row("P_Key", fmt::format("{:#06x}", config.pkey));
    row("local peers", fmt::format("at most {}", wire::max_local_peers));
}

std::string endpoint_host() {
    try {
        const std::string text = Address{interface_address(variable("FI_SOFTHFI_IFACE")), 0}.text();
        return text.substr(0, text.find(':'));
    } catch (const Error &error) {
        return std::string("none: ") + error.what();
    }
}

void show_host() {
    heading("Host");
    const Topology topology;
    row("CPUs", fmt::format("{}, of which this process may use {}", topology.allowed_cpus(),
                            topology.bound_cpus().count()));
    row("NUMA nodes", std::to_string(topology.numa_nodes()));
    const std::optional<double> quota = cpu_quota();
    row("CPU quota", quota ? fmt::format("{:g} CPUs, so polling yields", *quota) : "none");
    row("address", endpoint_host());
    row("cross-memory copy", diagnose_cross_memory_copy().text);
}

void show_parameters() {
    heading("Parameters");
    for (const Parameters::Definition &parameter : Parameters::definitions()) {
        const std::string name = parameter.variable();
        const std::string value = variable(name.c_str());
        row(name, value.empty() ? "(default)" : parameter.secret ? "(set)" : value);
    }
}

bool show_software() {
    heading("Software");
    row("libfabric", diagnose_libfabric().text);
    const Finding provider = diagnose_provider(Installation());
    row("provider", provider.text);
    return provider.good;
}

} // namespace

bool info() {
    fmt::print("{}, an Omni-Path host adapter in software\n", PACKAGE_STRING);
    show_adapter();
    show_host();
    show_parameters();
    return show_software();
}

} // namespace softhfi::command
