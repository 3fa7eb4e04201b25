// The provider is a guest in its process: forks, signals and files are the application's own.

#include "tests/prov/ofi/faults/exercise.hpp"
#include "tests/support/one_sided.hpp"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <sched.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

// Runs `disturb` while messages of every protocol are pending both ways, then completes them.
void carry_on_across(void (*disturb)(Endpoint &self)) {
    Process peer([](Link &parent) {
        const Endpoint self;
        const Name name = parent.exchange(self);
        for (const size_t size : protocol_sizes)
            self.send(name, {.size = size, .tag = 1});
        self.send(name, {});
        parent.await();
        for (const size_t size : protocol_sizes)
            self.expect({.size = size, .tag = 1});
        exercise(self, name);
    });
    Endpoint self;
    const Name name = peer.exchange(self);
    for (const size_t size : protocol_sizes)
        self.send(name, {.size = size, .tag = 1});
    self.expect({});

    disturb(self);

    peer.notify();
    for (const size_t size : protocol_sizes)
        self.expect({.size = size, .tag = 1});
    exercise(self, name);
    require_eq(self.close()["peers_failed"], 0);
    peer.join();
}

SCENARIO(forks, system_disturbs_nothing_and_inherits_nothing, every_wire) {
    carry_on_across([](Endpoint &) {
        require_eq(std::system("exit 7"), 7 << 8);
        const std::string inherited = shell("ls -l /proc/self/fd/");
        require(inherited.find("memfd:softhfi") == std::string::npos, "no memfd is inherited");
    });
}

SCENARIO(forks, a_child_that_calls_exit_disturbs_nothing, every_wire) {
    carry_on_across([](Endpoint &) { in_a_child([] { exit_normally(); }); });
}

SCENARIO(forks, inherited_objects_are_inert_in_a_child, every_wire) {
    carry_on_across([](Endpoint &self) {
        const fi_addr_t to = self.address_of(self);
        in_a_child([&] {
            Operation &unused = self.prepare({});
            fi_cq_tagged_entry entry{};
            require_error(self.try_send(unused, to, {}), FI_EOPBADSTATE);
            require_error(fi_tinject(self.ep(), nullptr, 0, to, 0), FI_EOPBADSTATE);
            require_error(self.try_receive(unused, {}), FI_EOPBADSTATE);
            require_error(fi_cq_read(self.cq(), &entry, 1), FI_EOPBADSTATE);
            ok(self.try_close());
            ok(self.queue().cq.close());
            ok(self.domain().av.close());
            ok(self.domain().domain.close());
            ok(self.domain().fabric.close());
        });
    });
}

SCENARIO(forks, a_child_may_open_its_own_endpoint_and_talk_to_its_parent, every_wire) {
    carry_on_across([](Endpoint &self) {
        Process child([](Link &parent) { exercise(parent); });
        exercise(self, child.exchange(self));
        child.join();
    });
}

SCENARIO(forks, a_surviving_child_does_not_hide_its_parents_death, plain_wires) {
    Process victim([](Link &parent) {
        const Endpoint self;
        self.deliver(parent.exchange(self), {});
        if (sys(fork()) == 0) {
            static_cast<void>(parent.has_news(2 * patience_ms)); // until the test ends
            _exit(0);
        }
        parent.notify();
        sleep_forever();
    });
    const Endpoint self;
    const Name name = victim.exchange(self);
    self.expect({});
    victim.await();
    const Operation &sent = self.send(name, {.size = rendezvous_size});
    victim.kill();
    sent.fails_with(FI_ECONNRESET);
}

SCENARIO(exits, a_process_may_exit_with_everything_open, plain_wires) {
    in_a_child([] {
        const Endpoint alice, bob;
        transfer(alice, bob);
        alice.send(bob, {.size = rendezvous_size});
        exit_normally();
    });
}

SCENARIO(exits, a_flag_does_not_arrive_without_the_data_before_it, plain_wires) {
    const Options options{.caps = one_sided_caps | FI_FENCE};
    Process target([&](Link &parent) {
        const Endpoint self(options);
        const RegisteredBuffer data(self, rendezvous_size);
        uint64_t flag = 0;
        const Owned<fid_mr> mr = expose(self, &flag, sizeof flag);
        parent.put(data.start);
        parent.put(Place{self, fi_mr_key(mr)});
        parent.await();
        linger();
        require_eq(std::atomic_ref(flag).load(), 0);
    });
    const auto data = target.get<Place>();
    const auto flag = target.get<Place>();
    Process writer([&](Link &parent) {
        const Endpoint self(options);
        require_eq(write_to(self, data, {.flags = delivered}).wait().err, 0);
        parent.notify();
        parent.await();
        write_to(self, data, {.size = rendezvous_size}); // The target is stopped, so this waits.
        write_to(self, flag, {.flags = FI_INJECT | FI_FENCE});
        parent.notify();
        exit_normally();
    });
    writer.await();
    target.stop();
    writer.notify();
    writer.await();
    writer.wait();
    target.resume();
    target.notify();
    target.join();
}

// The child's time limit is less than the peer timeout, for which the sender would otherwise wait.
SCENARIO(exits, endpoints_that_exit_together_do_not_wait_for_each_other, plain_wires) {
    in_a_child([] {
        Domain domain({.caps = one_sided_caps});
        const Endpoint alice(domain), bob(domain);
        const RegisteredBuffer memory(bob, 8);
        for (uint64_t value = 0; value < 1000; ++value)
            ok(fi_inject_write(alice.ep(), &value, sizeof value, alice.address_of(bob), 0,
                               memory.start.key));
        exit_normally();
    });
}

SCENARIO(exits, sigkill_leaves_no_file, plain_wires) {
    enter_namespaces(CLONE_NEWNS | CLONE_NEWIPC);
    const std::array places{"/dev/shm", "/tmp", "/var/tmp", "/run"};
    for (const char *place : places)
        sys(mount("empty", place, "tmpfs", 0, nullptr));
    sys(chdir("/tmp"));
    set_variable("HOME", "/tmp");
    set_variable("TMPDIR", "/tmp");

    const auto rank = [](Link &parent) {
        const std::string name = "rank-" + std::to_string(getpid());
        const Endpoint self(
            {.caps = FI_TAGGED | FI_SHARED_AV, .av = {.type = FI_AV_TABLE, .name = name.c_str()}});
        exercise(self, parent.exchange(self));
        parent.notify();
        parent.await();
    };
    Process first(rank), second(rank);
    first.put(second.exchange(first.get<Name>()));
    first.await();
    second.await();
    first.kill();
    second.kill();

    for (const char *place : places)
        require(list_directory(place).empty(), std::string(place) + " is empty");
    require_eq(split(read_file("/proc/sysvipc/shm"), '\n').size(), 1); // its heading
}

SCENARIO(signals, no_handler_is_installed_and_no_thread_takes_ours, plain_wires) {
    const auto handlers = [] {
        std::vector<sighandler_t> all;
        for (int number = 1; number < SIGSYS; ++number) {
            struct sigaction action{};
            sigaction(number, nullptr, &action);
            all.push_back(action.sa_handler);
        }
        return all;
    };
    const auto before = handlers();
    const Endpoint alice, bob;
    transfer(alice, bob, {.size = rendezvous_size});
    require(handlers() == before, "every signal is handled as before");

    // A thread of the provider's that accepted this signal would end the process.
    sigset_t ours{};
    sigaddset(&ours, SIGUSR1);
    ok(pthread_sigmask(SIG_BLOCK, &ours, nullptr));
    sys(kill(getpid(), SIGUSR1));
    linger();
    const timespec no_time{};
    require_eq(sigtimedwait(&ours, nullptr, &no_time), SIGUSR1);
}

SCENARIO(signals, a_storm_of_them_interrupts_nothing, every_wire) {
    Process child([](Link &parent) { exercise(parent); });
    struct sigaction action{}; // without SA_RESTART
    action.sa_handler = [](int) {};
    sys(sigaction(SIGALRM, &action, nullptr));
    const itimerval often{{0, 200}, {0, 200}};
    sys(setitimer(ITIMER_REAL, &often, nullptr));
    exercise(child);
    const itimerval never{};
    sys(setitimer(ITIMER_REAL, &never, nullptr));
    child.join();
}

} // namespace
} // namespace softhfi::test
