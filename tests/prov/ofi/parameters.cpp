// FI_SOFTHFI_* variables, and the statistics that one of them asks for.

#include "tests/support/scenario.hpp"

namespace softhfi::test {
namespace {

struct BadValue {
    const char *variable;
    const char *value;
};

constexpr std::array bad_values{
    BadValue{"FI_SOFTHFI_WIRE", "carrier-pigeon"},
    BadValue{"FI_SOFTHFI_WIRE", "shm "},
    BadValue{"FI_SOFTHFI_IFACE", "no-such-nic"},
    BadValue{"FI_SOFTHFI_IFACE", "lo,127.0.0.0/33"},
    BadValue{"FI_SOFTHFI_IFACE", "lo/8"},
    BadValue{"FI_SOFTHFI_IFACE", "no-such-nic,192.0.2.0/24"},
    BadValue{"FI_SOFTHFI_STATS", "2"},
    BadValue{"FI_SOFTHFI_STATS", "relative/path"},
    BadValue{"FI_SOFTHFI_PORTS", "7000-6000"},
    BadValue{"FI_SOFTHFI_PORTS", "1-65536"},
    BadValue{"FI_SOFTHFI_PORTS", "7000-"},
    BadValue{"FI_SOFTHFI_PORTS", "http"},
    BadValue{"FI_SOFTHFI_PEER_TIMEOUT", "0"},
    BadValue{"FI_SOFTHFI_PEER_TIMEOUT", "-1"},
    BadValue{"FI_SOFTHFI_PEER_TIMEOUT", "nan"},
    BadValue{"FI_SOFTHFI_PEER_TIMEOUT", "30s"},
    BadValue{"FI_SOFTHFI_FAULTS", "drop"},
    BadValue{"FI_SOFTHFI_FAULTS", "drop=2"},
    BadValue{"FI_SOFTHFI_FAULTS", "drop=0.1,"},
    BadValue{"FI_SOFTHFI_FAULTS", "lose=0.1"},
    BadValue{"FI_SOFTHFI_FAULTS", "seed=-1"},
    BadValue{"FI_SOFTHFI_CAPTURE", "/proc/no-such-directory"},
    BadValue{"FI_SOFTHFI_CAPTURE", "/dev/null"},
};

SCENARIO(parameters, a_bad_value_is_named_and_nothing_is_offered, auto_wire) {
    for (const BadValue &bad : bad_values)
        in_a_child([&] {
            const Trace trace(std::string(bad.variable) + "=" + bad.value);
            set_variable(bad.variable, bad.value);
            const std::string complaint = stderr_of([] {
                Info none;
                require_error(
                    fi_getinfo(api_version, nullptr, nullptr, 0, bare_hints(), none.out()),
                    FI_ENODATA);
            });
            require_contains(complaint, bad.variable);
            require_eq(split(complaint, '\n').size(), 1);
        });
}

SCENARIO(parameters, an_unknown_one_is_named_once, auto_wire) {
    set_variable("FI_SOFTHFI_JOBKEY", "a secret");
    const std::string complaint = stderr_of([] { transfer(Endpoint(), Endpoint()); });
    require_contains(complaint, "FI_SOFTHFI_JOBKEY");
    require(complaint.find("a secret") == std::string::npos, "its value is not shown");
    require_eq(split(complaint, '\n').size(), 1);
}

SCENARIO(parameters, libfabric_lists_them_with_help, auto_wire) {
    fi_param *list = nullptr;
    int count = 0;
    ok(fi_getparams(&list, &count));
    std::string described;
    for (const fi_param &parameter : std::span(list, static_cast<size_t>(count)))
        if (std::string_view(parameter.help_string).size() > 10)
            described += std::string(parameter.name) + " ";
    fi_freeparams(list);
    for (const BadValue &bad : bad_values)
        require_contains(described, std::string(bad.variable) + " ");
}

SCENARIO(statistics, count_what_happened_at_each_end, plain_wires) {
    Endpoint alice, bob;
    for (int count = 0; count < 5; ++count)
        transfer(alice, bob);
    for (int count = 0; count < 3; ++count)
        alice.send(bob, {.size = short_size});
    flush(alice, bob);
    for (int count = 0; count < 3; ++count)
        bob.expect({.size = short_size});

    const Statistics sender = alice.close();
    const Statistics receiver = bob.close();
    require(sender.line().starts_with(R"({"version":1,)") && sender.line().ends_with("}}"),
            "the line is one versioned object");
    require_eq(sender["tiny_sent"], 6);
    require_eq(sender["short_sent"], 3);
    require_eq(sender["messages_received"], 0);
    require_ge(sender["pio_packets"], 6);
    require_eq(receiver["tiny_sent"], 0);
    require_eq(receiver["messages_received"], 9);
    require_eq(receiver["messages_unexpected"], 3);
    require_ge(receiver["header_entries"], 9);
    require_eq(sender["peers_failed"] + receiver["jkey_errors"] + receiver["pkey_errors"], 0);
}

SCENARIO(statistics, an_mpi_sized_tiny_message_takes_one_block, shm_wire) {
    Endpoint alice, bob;
    for (int count = 0; count < 1000; ++count)
        transfer(alice, bob, {.size = 8, .tag = ~uint64_t{0}, .data = 0xffffffff});
    require_eq(alice.close()["pio_blocks"], 1000);
    require_ge(bob.close()["credit_returns"], 1000 / 256);
}

SCENARIO(statistics, go_to_standard_error_only_on_request, auto_wire) {
    const auto output_with = [](const char *value) {
        set_variable("FI_SOFTHFI_STATS", value);
        return stderr_of([] { transfer(Endpoint(), Endpoint()); });
    };
    require_eq(output_with("0"), "");
    require_eq(split(output_with("1"), '\n').size(), 2);
    require_contains(output_with("1"), R"("tiny_sent":1,)");
}

SCENARIO(statistics, a_file_that_cannot_be_written_is_named, auto_wire) {
    set_variable("FI_SOFTHFI_STATS", "/proc/no-such-directory/file");
    require_contains(stderr_of([] { transfer(Endpoint(), Endpoint()); }), "FI_SOFTHFI_STATS");
}

SCENARIO(statistics, a_killed_process_leaves_its_latest_counters, auto_wire) {
    Process victim([](Link &parent) {
        const Endpoint self;
        for (int count = 0; count < 7; ++count)
            transfer(self, self);
        parent.put(self.name());
        sleep_forever();
    });
    const auto name = victim.get<Name>();
    const pid_t pid = victim.pid();
    wait_until([&] { return Statistics(name, pid)["tiny_sent"] == 7; }, "the line to be refreshed");
    victim.kill();
    require_contains(Statistics(name, pid).line(), R"("closed":false)");
    require_eq(split(read_file(std::getenv("FI_SOFTHFI_STATS")), '\n').size(), 1);
}

SCENARIO(statistics, a_process_that_exits_leaves_its_last_counters, auto_wire) {
    Process leaver([](Link &parent) {
        const Endpoint self;
        for (int count = 0; count < 7; ++count)
            transfer(self, self);
        parent.put(self.name());
        std::exit(0);
    });
    const auto name = leaver.get<Name>();
    const pid_t pid = leaver.pid();
    leaver.wait();
    require_eq(Statistics(name, pid)["tiny_sent"], 7);
}

SCENARIO(statistics, do_not_overwrite_what_has_taken_their_place, auto_wire) {
    Endpoint self;
    const std::string path = std::getenv("FI_SOFTHFI_STATS");
    const std::string other = std::string(5000, 'x') + '\n';
    sys(truncate(path.c_str(), 0));
    write_file(path, other);
    require_contains(self.close().line(), R"("closed":true)");
    require(read_file(path).starts_with(other), "the other text is whole");
}

} // namespace
} // namespace softhfi::test
