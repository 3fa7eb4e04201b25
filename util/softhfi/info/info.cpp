#include "util/softhfi/info/info.hpp"

#include "prov/base/error.hpp"
#include "prov/base/interfaces.hpp"
#include "prov/base/parameters.hpp"
#include "prov/base/topology.hpp"
#include "prov/hfi/config.hpp"
#include "prov/wire/verbs/verbs.hpp"
#include "util/common/json.hpp"
#include "util/common/text_table.hpp"
#include "util/softhfi/info/diagnosis.hpp"
#include "util/softhfi/run/environment.hpp"

#include <fmt/format.h>

namespace softhfi::command {
namespace {

Json about_adapter() {
    Json rows;
    const hfi::Config config;
    rows["PIO blocks"] = fmt::format("{} bytes each: {} for each local peer, {} for the network",
                                     wire::block_bytes, wire::fastbox_blocks, config.pio_blocks);
    rows["receive contexts"] = std::to_string(hfi::receive_contexts);
    rows["RSM"] =
        fmt::format("{} rules, a map of {} entries", hfi::rsm_rules, hfi::rsm_map_entries);
    rows["eager buffers"] =
        fmt::format("{} of {} KiB", wire::eager_buffer_count, wire::eager_buffer_bytes >> 10);
    rows["SDMA engines"] =
        fmt::format("{}, with {} descriptors each", hfi::sdma_engines, hfi::sdma_descriptors);
    rows["TID array"] = fmt::format("{} entries of {} KiB, {} flows", config.tid_entries,
                                    hfi::tid_entry_bytes >> 10, hfi::tid_flows);
    rows["P_Key"] = fmt::format("{:#06x}", config.pkey);
    rows["local peers"] = fmt::format("at most {}", wire::max_local_peers);
    return rows;
}

Finding or_none(auto &&find) {
    try {
        return {true, find()};
    } catch (const Error &error) {
        return {false, std::string("none: ") + error.what()};
    }
}

std::string endpoint_host() {
    return own_address(Parameters::from_environment()).chars().data();
}

std::string rdma_port() {
    const Parameters parameters = Parameters::from_environment();
    return wire::describe_verbs_port(parameters.verbs, own_address(parameters, AF_INET).ipv4());
}

bool needs_rdma_port() {
    const WireChoice wire = Parameters::from_environment().wire;
    return wire == WireChoice::verbs || wire == WireChoice::verbs_only;
}

Json about_host(const Finding &port) {
    Json rows;
    const Topology topology;
    rows["CPUs"] = fmt::format("{}, of which this process may use {}", topology.allowed_cpus(),
                               topology.bound_cpus().count());
    rows["NUMA nodes"] = std::to_string(topology.numa_nodes());
    const std::optional<double> quota = cpu_quota();
    rows["CPU quota"] = quota ? fmt::format("{:g} CPUs, so polling yields", *quota) : "none";
    rows["address"] = or_none(endpoint_host).text;
    rows["RDMA port"] = port.text;
    rows["cross-memory copy"] = diagnose_cross_memory_copy().text;
    return rows;
}

Json about_parameters() {
    Json rows;
    for (const Parameters::Definition &parameter : Parameters::definitions()) {
        const std::string name = parameter.variable();
        const std::string value = variable(name.c_str());
        rows[name] = value.empty() ? "(default)" : parameter.secret ? "(set)" : value;
    }
    return rows;
}

void show_section(const char *title, const Json &rows) {
    std::vector<TextRow> table;
    for (const auto &[label, text] : rows.items())
        table.push_back({label, text.get<std::string>()});
    fmt::print("\n{}\n{}", title, indented_table(table, "<<"));
}

} // namespace

bool info(bool json) {
    constexpr int info_version = 1;
    const Finding port = or_none(rdma_port);
    Json all{{"version", info_version},
             {"adapter", about_adapter()},
             {"host", about_host(port)},
             {"parameters", about_parameters()}};
    all["software"]["libfabric"] = diagnose_libfabric().text;
    Finding provider = diagnose_provider(Installation());
    if (provider.good && !port.good && needs_rdma_port()) // fi_getinfo does not look for one
        provider = {false, provider.text + ", but FI_SOFTHFI_WIRE needs an RDMA port"};
    all["software"]["provider"] = provider.text;
    all["usable"] = provider.good;
    if (json) {
        print_json(all);
    } else {
        fmt::print("{}, an Omni-Path host adapter in software\n", PACKAGE_STRING);
        show_section("Adapter, for each endpoint", all["adapter"]);
        show_section("Host", all["host"]);
        show_section("Parameters", all["parameters"]);
        show_section("Software", all["software"]);
    }
    return provider.good;
}

} // namespace softhfi::command
