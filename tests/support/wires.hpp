#pragma once

#include "tests/support/check.hpp"

namespace softhfi::test {

// The settings under which a test's body can run. Tests name sets of them.
enum Wires : uint8_t {
    shm_wire = 1,      // FI_SOFTHFI_WIRE=shm
    streamed_wire = 2, // the same, with cross-memory copies denied
    udp_wire = 4,      // FI_SOFTHFI_WIRE=udp
    lossy_wire = 8,    // the same, with every kind of FI_SOFTHFI_FAULTS
    auto_wire = 16,    // no variable set, for a body to which wires do not matter
    verbs_wire = 32,   // FI_SOFTHFI_WIRE=verbs-only, which also stands in for udp_wire

    shm_wires = shm_wire | streamed_wire,
    udp_wires = udp_wire | lossy_wire,
    plain_wires = shm_wire | udp_wire,
    every_wire = shm_wires | udp_wires,
};

// Whether the running body's wire is one of these.
bool running_on(Wires wires);

struct Outcome {
    enum class Kind : uint8_t { passed, failed, skipped };

    Kind kind = Kind::passed;
    std::string text{};
};

// Runs `body` once for each wire, each time in a new process. SOFTHFI_TEST_WIRE, if set, chooses
// one of them by name: shm, streamed, udp or lossy; or verbs, lossy-verbs or fabric, which run
// only when chosen.
Outcome run_on(Wires wires, void (*body)());

} // namespace softhfi::test
