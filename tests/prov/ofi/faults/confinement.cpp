// Hosts that allow little: no privilege, no cross-memory copies, no room, few descriptors.

#include "tests/prov/ofi/faults/exercise.hpp"
#include "tests/support/network.hpp"

#include <seccomp.h>

#include <cerrno>
#include <cstdlib>
#include <fcntl.h>
#include <fstream>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

SCENARIO(confinement, an_ordinary_user_needs_no_more, plain_wires) {
    if (geteuid() == 0)
        become_user(ordinary_user);
    limit_resource(RLIMIT_MEMLOCK, 0);
    exercise_with_child();
}

// Whether the one domain in this network answers the question that `softhfi top` asks.
bool domain_reports() {
    const std::string table = read_file("/proc/net/unix");
    const size_t start = table.find("@softhfi-monitor/") + 1;
    require(start > 0, "a domain listens for monitors");
    sockaddr_un name{.sun_family = AF_UNIX};
    const size_t size = table.copy(name.sun_path + 1, table.find('\n', start) - start, start);
    const int fd = sys(socket(AF_UNIX, SOCK_SEQPACKET, 0));
    sys(connect(fd, reinterpret_cast<sockaddr *>(&name),
                static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size)));
    char word = 0;
    return sys(read(fd, &word, 1)) > 0;
}

SCENARIO(confinement, only_its_own_user_gets_a_domains_report, shm_wire) {
    need_own_network();
    const Endpoint self;
    in_a_child([] { require(domain_reports(), "its user is answered"); });
    in_a_child([] {
        become_user(ordinary_user);
        require(!domain_reports(), "another is not");
    });
}

SCENARIO(confinement, another_user_is_kept_out, shm_wire) {
    Process stranger([](Link &parent) {
        become_user(ordinary_user);
        const Endpoint self;
        self.send(parent.exchange(self), {.size = rendezvous_size}).wait();
        parent.notify();
        parent.await();
    });
    const Endpoint self;
    const Operation &received = self.receive({.size = rendezvous_size});
    const Name name = stranger.exchange(self);
    stranger.await();
    require(self.send(name, {}).wait().err != 0, "a send to the stranger fails");
    require(!received.done(), "nothing came from the stranger");
}

// This user has root's J_KEY, which comes from the low 16 bits of the user id.
SCENARIO(confinement, another_user_needs_a_job_key, udp_wire) {
    const auto meet = [](bool admitted) {
        Process stranger([&](Link &parent) {
            become_user(65536);
            const Endpoint self;
            const Name peer = parent.exchange(self);
            if (admitted)
                self.deliver(peer, {.flags = FI_TRANSMIT_COMPLETE});
            else
                require_contains(stderr_of([&] { self.send(peer, {}).fails_with(FI_EACCES); }),
                                 "FI_SOFTHFI_JOB_KEY");
        });
        Endpoint self;
        static_cast<void>(stranger.exchange(self));
        stranger.join();
        require_eq(self.close()["messages_received"], admitted ? 1 : 0);
    };
    meet(false);
    set_variable("FI_SOFTHFI_JOB_KEY", "shared");
    meet(true);
}

// Neither of two siblings is the other's ancestor, so Yama's default would deny both the copies.
SCENARIO(confinement, copies_are_made_under_yamas_default, shm_wire) {
    int scope = 0;
    std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
    if (scope > 1)
        skip("needs a kernel that lets ordinary users trace");
    if (geteuid() == 0)
        become_user(ordinary_user);
    Process receiver([](Link &parent) {
        Endpoint self;
        parent.put(self.name());
        self.expect({.size = rendezvous_size});
        parent.put(self.close()["windows_pulled"]);
    });
    const auto name = receiver.get<Name>();
    Process sender([&](Link &parent) {
        Endpoint self;
        self.deliver(name, {.size = rendezvous_size});
        parent.put(self.close()["windows_pushed"]);
    });
    require_ge(receiver.get<uint64_t>() + sender.get<uint64_t>(), 1);
    receiver.join();
    sender.join();
}

SCENARIO(confinement, windows_are_streamed_where_copies_are_denied, streamed_wire) {
    const Statistics counted = exercise_with_child();
    require_eq(counted["windows_pushed"] + counted["windows_pulled"], 0);
    require_eq(counted["rendezvous_sent"], 2);
}

SCENARIO(confinement, copies_may_be_denied_to_one_side_or_in_one_direction, shm_wire) {
    for (void (*const confine)() :
         {+[] { deny_cross_memory_copies(); },
          +[] { deny_system_calls({SCMP_SYS(process_vm_readv)}, ENOSYS); },
          +[] { deny_system_calls({SCMP_SYS(process_vm_writev)}, EPERM); }}) {
        Process child([&](Link &parent) {
            confine();
            exercise(parent);
        });
        exercise(child);
        child.join();
    }
}

SCENARIO(confinement, copies_may_be_denied_in_mid_run, shm_wire) {
    const auto run = [](Link &other) {
        const Endpoint self;
        const Name peer = other.exchange(self);
        exercise(self, peer);
        deny_cross_memory_copies();
        exercise(self, peer);
    };
    Process child(run);
    run(child);
    child.join();
}

SCENARIO(confinement, processes_may_forbid_tracing, shm_wire) {
    if (geteuid() == 0)
        become_user(ordinary_user);
    sys(prctl(PR_SET_DUMPABLE, 0));
    exercise_with_child();
    sys(prctl(PR_SET_DUMPABLE, 1)); // for the leak checker
}

SCENARIO(confinement, membarrier_and_pidfds_may_be_denied, plain_wires) {
    deny_system_calls({SCMP_SYS(membarrier), SCMP_SYS(pidfd_open)}, ENOSYS);
    exercise_with_child();
}

SCENARIO(confinement, dev_shm_may_be_full, shm_wire) {
    enter_namespaces(CLONE_NEWNS);
    sys(mount("full", "/dev/shm", "tmpfs", 0, "size=4k,nr_inodes=2"));
    write_file("/dev/shm/ballast", std::string(4 * kib, 'x'));
    require(creat("/dev/shm/more", 0600) < 0 && errno == ENOSPC, "/dev/shm is full");
    exercise_with_child();
}

SCENARIO(confinement, loopback_may_be_the_only_interface, plain_wires) {
    if (!enter_private_network())
        skip("needs a network namespace");
    unsetenv("FI_SOFTHFI_IFACE");
    require(Endpoint().name().text().starts_with("127.0.0.1:"), "loopback is chosen");
    exercise_with_child();
}

// Both ranks are process 1, so that a copy aimed by the peer's own idea of its pid would hit home.
SCENARIO(confinement, ranks_may_be_in_separate_pid_namespaces, plain_wires) {
    const auto rank = [](Link &parent) {
        enter_namespaces(CLONE_NEWPID);
        in_a_child([&] {
            require_eq(getpid(), 1);
            exercise(parent);
        });
    };
    Process first(rank), second(rank);
    first.put(second.exchange(first.get<Name>()));
    first.join();
    second.join();
}

SCENARIO(confinement, a_rank_may_see_a_peer_that_cannot_see_it, shm_wire) {
    Process inside([](Link &parent) {
        enter_namespaces(CLONE_NEWPID);
        in_a_child([&] { exercise(parent); });
    });
    exercise(inside);
    inside.join();
}

SCENARIO(confinement, 256_peers_fit_in_1024_descriptors, plain_wires) {
    // So many sanitized processes would take longer to start than a peer waits for an answer.
    constexpr uint64_t count = sanitized ? 32 : 256;
    limit_resource(RLIMIT_NOFILE, 1024);
    Processes peers; // which costs the hub another 256
    for (uint64_t tag = 0; tag < count; ++tag)
        peers.emplace_back([tag](Link &parent) {
            // Otherwise their timers leave the hub so little of a slow CPU that they time out.
            sys(setpriority(PRIO_PROCESS, 0, 19));
            const auto hub = parent.get_asleep<Name>();
            const Endpoint self(
                {.cq = {.format = FI_CQ_FORMAT_CONTEXT, .wait_obj = FI_WAIT_UNSPEC}});
            parent.put(self.name());
            self.send(hub, {.size = 70'000, .tag = tag});
            const Operation &reply = self.receive({.size = eager_size, .tag = tag});
            for (fi_cq_entry entry{}; entry.op_context != &reply;) // asleep, as there are so many
                require_eq(fi_cq_sread(self.cq(), &entry, 1, nullptr, -1), 1);
            reply.buffer.require_holds(Message{.size = eager_size, .tag = tag}.payload());
            parent.await_asleep();
        });
    const Endpoint hub;
    for (const Process &peer : peers)
        peer.put(hub.name());
    for (uint64_t tag = 0; tag < count; ++tag) {
        hub.expect({.size = 70'000, .tag = tag});
        hub.deliver(peers[tag].get<Name>(), {.size = eager_size, .tag = tag});
    }
    for (const Process &peer : peers)
        peer.notify();
    for (Process &peer : peers)
        peer.join();
}

SCENARIO(confinement, running_out_of_descriptors_spares_existing_peers, shm_wire) {
    Process newcomer([](Link &parent) {
        const Endpoint self;
        static_cast<void>(parent.exchange(self));
        parent.await();
    });
    const Endpoint self, old_friend;
    const Name stranger = newcomer.exchange(self);
    transfer(self, old_friend);
    transfer(old_friend, self);

    limit_resource(RLIMIT_NOFILE, 256);
    std::vector<int> hoard;
    while (hoard.emplace_back(dup(STDERR_FILENO)) >= 0) {
    }
    Operation &sent = self.prepare({});
    const ssize_t result =
        retry([&] { return self.try_send(sent, self.address_of(stranger), {}); });
    require(result != 0 || sent.wait().err != 0, "a first contact fails");
    transfer(self, old_friend, {.size = rendezvous_size});

    for (const int file : hoard)
        close(file);
    transfer(self, Endpoint(), {.size = rendezvous_size});
}

SCENARIO(confinement, a_process_that_is_out_of_descriptors_refuses_callers, shm_wire) {
    for (const int spare : {0, 1, 2}) {
        const Trace trace("spare descriptors", spare);
        Process full([&](Link &parent) {
            const Endpoint self;
            limit_resource(RLIMIT_NOFILE, 256);
            std::vector<int> hoard;
            while (hoard.emplace_back(dup(STDERR_FILENO)) >= 0) {
            }
            for (const int file : std::span(hoard).first(static_cast<size_t>(spare)))
                close(file);
            parent.put(self.name());
            parent.await();
            for (const int file : std::span(hoard).subspan(static_cast<size_t>(spare)))
                close(file);
            parent.notify();
            self.expect({.tag = 2});
        });
        const Endpoint self, hasty;
        const auto name = full.get<Name>();
        hasty.deliver(name, {});
        self.send(name, {.flags = FI_TRANSMIT_COMPLETE}).fails_with(FI_EMFILE);
        hasty.receive({.from = name}).fails_with(FI_EMFILE);
        full.notify();
        full.await();
        self.deliver(name, {.tag = 2});
        full.join();
    }
}

void keep_to_one_core() {
    cpu_set_t one{};
    CPU_SET(sys(sched_getcpu()), &one);
    sys(sched_setaffinity(0, sizeof one, &one));
}

SCENARIO(confinement, ranks_that_share_one_core_yield_it, shm_wire) {
    keep_to_one_core();
    const auto run = [](Link &other) {
        Endpoint self;
        exercise(self, other.exchange(self));
        linger(50);
        other.notify();
        other.await();
        require_ge(self.close()["yields"], 1);
    };
    Process child(run);
    run(child);
    child.join();
}

SCENARIO(confinement, where_ranks_share_one_core_a_large_message_is_not_split, shm_wire) {
    keep_to_one_core();
    constexpr size_t size = 300'000;
    Process sender([](Link &parent) {
        Endpoint self;
        const Name name = parent.exchange(self);
        self.deliver(name, {.size = size});
        require_eq(self.close()["sdma_bytes"], size);
    });
    Endpoint self;
    static_cast<void>(sender.exchange(self));
    self.expect({.size = size});
    sender.join();
    require_eq(self.close()["tid_windows"], 1);
}

void pretend_cgroup() {
    enter_namespaces(CLONE_NEWNS | CLONE_NEWCGROUP);
    sys(mount("pretend", "/sys/fs/cgroup", "tmpfs", 0, nullptr));
}

// MPI gives up the core after a read that finds nothing.
SCENARIO(confinement, on_a_crowded_host_one_read_finds_a_message_of_several_packets, shm_wire) {
    pretend_cgroup();
    write_file("/sys/fs/cgroup/cpu.max", "50000 100000\n");
    const Endpoint alice, bob;
    transfer(alice, bob);
    transfer(bob, alice);
    for (int round = 0; round < 10; ++round) {
        const Operation &received = bob.receive({.size = eager_size});
        fi_cq_tagged_entry entry{};
        require_eq(fi_cq_read(bob.cq(), &entry, 1), -FI_EAGAIN);
        alice.send(bob, {.size = eager_size});
        require_eq(fi_cq_read(bob.cq(), &entry, 1), 1);
        require(entry.op_context == &received, "the completion is the receive's");
    }
}

SCENARIO(confinement, a_lone_rank_yields_only_under_a_cpu_quota, shm_wire) {
    pretend_cgroup();
    const auto yields_under = [](const char *quota) {
        write_file("/sys/fs/cgroup/cpu.max", quota);
        Process rank([](Link &parent) {
            Endpoint self;
            transfer(self, self);
            linger(50);
            parent.put(self.close()["yields"]);
        });
        return rank.get<uint64_t>();
    };
    require_eq(yields_under("max 100000\n"), 0);
    require_ge(yields_under("50000 100000\n"), 1);
}

} // namespace
} // namespace softhfi::test
