#include "prov/base/parameters.hpp"
#include "prov/base/error.hpp"

#include <criterion/criterion.h>

using namespace softhfi;

namespace {

Parameters with(std::string_view name, const std::string &value) {
    return Parameters::read([&](const Parameters::Definition &which) {
        return which.name == name ? value.c_str() : nullptr;
    });
}

std::string complaint(std::string_view name, const std::string &value) {
    try {
        with(name, value);
        return {};
    } catch (const Error &error) {
        return error.what();
    }
}

} // namespace

Test(parameters, good_values_are_read) {
    cr_expect(with("wire", "udp").wire == WireChoice::udp);
    cr_expect_eq(with("ports", "7000-7099").ports.last, 7099);
    cr_expect_eq(with("ports", "7000").ports.last, 7000);
    cr_expect(with("peer_timeout", "2.5").peer_timeout == std::chrono::milliseconds(2500));
    const FaultRates faults =
        with("faults", "drop=0.01,dup=0.02,reorder=1,corrupt=1e-3,seed=9").faults;
    cr_expect(faults.drop == 0.01 && faults.duplicate == 0.02 && faults.reorder == 1 &&
              faults.corrupt == 0.001 && faults.seed == 9);
}

Test(parameters, a_bad_value_is_refused_by_name) {
    const std::initializer_list<std::array<const char *, 3>> cases{
        {"wire", "tcp", "WIRE"},
        {"iface", "no-such-device", "IFACE"},
        {"ports", "0", "PORTS"},
        {"ports", "9-8", "PORTS"},
        {"ports", "1-65536", "PORTS"},
        {"ports", "1-2-3", "PORTS"},
        {"ports", "-5", "PORTS"},
        {"peer_timeout", "nan", "PEER_TIMEOUT"},
        {"peer_timeout", "30s", "PEER_TIMEOUT"},
        {"peer_timeout", "0", "PEER_TIMEOUT"},
        {"faults", "drop", "FAULTS"},
        {"faults", "drop=2", "FAULTS"},
        {"faults", "drop=0.1,", "FAULTS"},
        {"faults", "loss=0.1", "FAULTS"},
        {"faults", "seed=-1", "FAULTS"},
        {"capture", "/dev/null", "CAPTURE"},
        {"stats", "yes", "STATS"}};
    for (const auto &[name, value, variable] : cases)
        cr_expect(complaint(name, value)
                      .starts_with(std::string("FI_SOFTHFI_") + variable + "=" + value + ": "),
                  "%s=%s", name, value);
}

Test(parameters, a_refused_job_key_is_not_repeated) {
    const std::string said = complaint("job_key", std::string(max_job_key_bytes + 1, 'k'));
    cr_expect(said.starts_with("FI_SOFTHFI_JOB_KEY: "));
    cr_expect_eq(said.find("kk"), std::string::npos);
}
