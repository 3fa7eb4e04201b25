#include "tests/support/wires.hpp"

#include "tests/support/host.hpp"
#include "tests/support/process.hpp"
#include "tests/support/statistics.hpp"

#include <cstdlib>
#include <cstring>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace softhfi::test {
namespace {

struct Setting {
    Wires wire;
    const char *name;
    void (*apply)();
    bool only_if_chosen = false;
};

void use_lossy(const char *wire) {
    set_variable("FI_SOFTHFI_WIRE", wire);
    set_variable("FI_SOFTHFI_FAULTS", "drop=0.02,dup=0.02,reorder=0.02,corrupt=0.02,seed=1");
}

// Serves a model, with the `softhfi` in PATH, for as long as this process lasts.
void use_fabric() {
    const std::string name = "api-" + std::to_string(getpid());
    static const auto *const model = new Process([&](Link &) {
        sys(execlp("softhfi", "softhfi", "fabric", "--name", name.c_str(), nullptr));
    });
    // The name is listed from bind() on, and the flag is that of a socket that listens.
    const std::string listening = "grep ' 00010000 .*" + name + "$' /proc/net/unix || true";
    wait_until([&] { return !shell(listening).empty(); },
               "the model, of pid " + std::to_string(model->pid()));
    set_variable("FI_SOFTHFI_WIRE", "fabric");
    set_variable("FI_SOFTHFI_FABRIC", name);
}

constexpr std::array settings{
    Setting{auto_wire, "auto", [] {}},
    Setting{shm_wire, "shm", [] { set_variable("FI_SOFTHFI_WIRE", "shm"); }},
    Setting{streamed_wire, "streamed",
            [] {
                set_variable("FI_SOFTHFI_WIRE", "shm");
                deny_cross_memory_copies();
            }},
    Setting{udp_wire, "udp", [] { set_variable("FI_SOFTHFI_WIRE", "udp"); }},
    Setting{lossy_wire, "lossy", [] { use_lossy("udp"); }},
    Setting{Wires(verbs_wire | udp_wire), "verbs",
            [] { set_variable("FI_SOFTHFI_WIRE", "verbs-only"); }, true},
    Setting{lossy_wire, "lossy-verbs", [] { use_lossy("verbs-only"); }, true},
    Setting{lossy_wire, "fabric", use_fabric, true}, // it is as slow
};

constexpr int body_limit_ms = 6 * patience_ms;

Wires &current_wire() {
    static Wires wire = auto_wire;
    return wire;
}

// As it starts, libfabric 1.17 searches the kernel's symbols, which costs more than most tests do.
void hide_kernel_symbols() {
    if (unshare(CLONE_NEWNS) == 0 &&
        mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0)
        mount("/dev/null", "/proc/kallsyms", nullptr, MS_BIND, nullptr);
}

// Starts libfabric, which takes a while, once for all wires and free of the user's settings.
void start_libfabric() {
    std::vector<std::string> ours;
    for (char **entry = environ; *entry != nullptr; ++entry)
        if (std::string_view(*entry).starts_with("FI_SOFTHFI_"))
            ours.emplace_back(*entry, std::strcspn(*entry, "="));
    for (const std::string &name : ours)
        unsetenv(name.c_str());
    set_variable("FI_SOFTHFI_IFACE", "lo");
    set_variable("FI_PROVIDER", "softhfi");
    hide_kernel_symbols();
    find_info(bare_hints());
}

void run_body(const Setting &setting, void (*body)()) {
    current_wire() = setting.wire;
    // Otherwise a port that one test has given up might be another program's by the time it is used
    // again.
    enter_private_network();
    setting.apply();
    collect_statistics();
    body();
#ifdef __SANITIZE_ADDRESS__
    require(__lsan_do_recoverable_leak_check() == 0, "nothing leaks");
#endif
}

} // namespace

bool running_on(Wires wires) {
    return (current_wire() & wires) != 0;
}

Outcome run_on(Wires wires, void (*body)()) {
    try {
        start_libfabric();
    } catch (const Failure &failure) {
        return {Outcome::Kind::failed,
                std::string("is softhfi in FI_PROVIDER_PATH? ") + failure.what()};
    }
    const char *chosen = std::getenv("SOFTHFI_TEST_WIRE");
    std::string failures;
    std::string skips;
    bool ran = false;
    for (const Setting &setting : settings) {
        if ((setting.wire & wires) == 0 ||
            (chosen != nullptr ? std::string_view(chosen) != setting.name : setting.only_if_chosen))
            continue;
        ran = true;
        const std::string label = std::string("(") + setting.name + ") ";
        try {
            in_a_child([&] { run_body(setting, body); }, Where(), body_limit_ms);
        } catch (const Skipped &why) {
            skips = label + why.what();
        } catch (const Failure &why) {
            failures += label + why.what() + "\n";
        }
    }
    if (!failures.empty())
        return {Outcome::Kind::failed, failures};
    if (!ran || !skips.empty())
        return {Outcome::Kind::skipped, ran ? skips : "not for the wire in SOFTHFI_TEST_WIRE"};
    return {};
}

} // namespace softhfi::test
