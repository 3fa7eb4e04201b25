#include "softhfi/info.hpp"

#include "base/address.hpp"
#include "base/error.hpp"
#include "base/parameters.hpp"
#include "base/topology.hpp"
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
        // This output ends up in bug reports.
        const bool secret = name == "FI_SOFTHFI_JOB_KEY";
        row(name, value.empty() ? "(default)" : secret ? "(set)" : value);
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
    show_host();
    show_parameters();
    return show_software();
}

} // namespace softhfi::command
