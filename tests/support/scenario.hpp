#pragma once

// All that a test of the provider from outside needs:
//
//     SCENARIO(messages, a_byte_arrives, every_wire) {
//         const Endpoint alice, bob;
//         alice.send(bob, {.size = 1});
//         bob.expect({.size = 1});
//     }

#include "tests/support/endpoint.hpp"
#include "tests/support/host.hpp"
#include "tests/support/process.hpp"
#include "tests/support/wires.hpp"

#include <criterion/criterion.h>

namespace softhfi::test {

void run_scenario(Wires wires, void (*body)());

} // namespace softhfi::test

// A Criterion test whose body runs on each of `wires`.
#define SCENARIO(suite, name, wires)                                                               \
    void suite##_##name();                                                                         \
    Test(suite, name) {                                                                            \
        run_scenario(wires, suite##_##name);                                                       \
    }                                                                                              \
    void suite##_##name()
