#include "prov/ofi/provider.hpp"

#include "prov/base/service_thread.hpp"
#include "prov/ofi/fabric.hpp"
#include "prov/ofi/info.hpp"

#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

namespace softhfi::ofi {
namespace {

int open_fabric(fi_fabric_attr *attributes, fid_fabric **fabric, void *context) noexcept {
    if (attributes == nullptr ||
        (attributes->name != nullptr && std::string_view(attributes->name) != provider_name))
        return -FI_ENODATA;
    return guarded([&] {
        const Parameters parameters = read_parameters();
        return open<Fabric>(fabric, *attributes, system_host(parameters.wire), parameters, context);
    });
}

// libfabric writes to this.
constinit fi_provider provider{
    .name = provider_name, .getinfo = get_info, .fabric = open_fabric, .cleanup = Service::stop};

void log_warning(const char *line) {
    if (fi_log_enabled(&provider, FI_LOG_WARN, FI_LOG_CORE) != 0)
        fi_log(&provider, FI_LOG_WARN, FI_LOG_CORE, provider_name, 0, "%s\n", line);
}

const char *look_up(const Parameters::Definition &parameter) {
    if (parameter.secret) // libfabric would log its value
        return std::getenv(parameter.variable().c_str());
    char *text = nullptr;
    return fi_param_get(&provider, parameter.name, static_cast<void *>(&text)) == 0 ? text
                                                                                    : nullptr;
}

// Applications call fi_getinfo many times, so the same complaint is not repeated.
void complain_once(std::atomic<size_t> &last_digest, const std::string &text) {
    const size_t digest = std::hash<std::string>{}(text);
    if (last_digest.exchange(digest) != digest)
        complain("%s", text.c_str());
}

fi_provider *initialise() {
    char *minor = nullptr;
    const unsigned long major = std::strtoul(PACKAGE_VERSION, &minor, 10);
    provider.version =
        static_cast<uint32_t>(FI_VERSION(major, std::strtoul(minor + 1, nullptr, 10)));
    // libfabric passes over a provider older than the API that its caller asks for.
    provider.fi_version = fi_version();
    set_log_sink(log_warning);
    // As strings, since libfabric would read a mistyped number as 0.
    for (const Parameters::Definition &parameter : Parameters::definitions())
        fi_param_define(&provider, parameter.name, FI_PARAM_STRING, "%s", parameter.help);
    return &provider;
}

} // namespace

Parameters read_parameters() {
    std::string unknown;
    for (const std::string &variable : Parameters::unknown_variables())
        unknown += (unknown.empty() ? "" : ", ") + variable;
    if (static constinit std::atomic<size_t> last_unknown{0}; !unknown.empty())
        complain_once(last_unknown, "there is no parameter " + unknown +
                                        ", so it has no effect: see fi_softhfi(7) for the names");
    try {
        return Parameters::read(look_up);
    } catch (const Error &error) {
        static constinit std::atomic<size_t> last_error{0};
        complain_once(last_error, error.what());
        throw Error(FI_ENODATA, "");
    }
}

} // namespace softhfi::ofi

extern "C" [[gnu::visibility("default")]] fi_provider *fi_prov_ini() {
    return softhfi::ofi::initialise();
}
