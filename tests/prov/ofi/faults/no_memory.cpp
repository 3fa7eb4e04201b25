// The provider's allocations fail, at every point of work that it does after a call has returned.

#include "tests/support/events.hpp"
#include "tests/support/scenario.hpp"

#include <atomic>
#include <cstdlib>
#include <dlfcn.h>
#include <map>
#include <rdma/fi_collective.h>
#include <rdma/fi_trigger.h>

namespace softhfi::test {
namespace {

// While one exists, the provider's allocations from number `first` on fail, `length` of them.
class Shortage {
public:
    Shortage(uint64_t first, uint64_t length) {
        count = 0;
        first_failure = first;
        last_failure = first + length - 1;
    }
    Shortage(const Shortage &) = delete;
    Shortage &operator=(const Shortage &) = delete;
    ~Shortage() { end(); }

    static void end() { first_failure = 0; }
    static void without(Callback<void> step) {
        const uint64_t first = first_failure.exchange(0);
        step();
        first_failure = first;
    }

    static bool strikes(const void *caller) {
        Dl_info object{};
        if (first_failure == 0 || dladdr(caller, &object) == 0 ||
            !std::string_view(object.dli_fname).ends_with("/libsofthfi-fi.so"))
            return false;
        const uint64_t number = ++count;
        return number >= first_failure && number <= last_failure;
    }

    // Runs body(first, length) with a short and a long shortage at each allocation that it makes.
    static void everywhere(void (*body)(uint64_t first, uint64_t length)) {
        for (const uint64_t length : {1, 40}) {
            const Trace how_long("failures in a row", length);
            uint64_t first = 0;
            do {
                const Trace where("first failure", ++first);
                body(first, length);
            } while (count >= first);
            require_ge(first, 5);
        }
    }

private:
    static inline std::atomic<uint64_t> count, first_failure, last_failure;
};

// Repeats a call until it has the memory that it needs.
void insist(Callback<ssize_t> call, Where where = Where()) {
    post(
        [&] {
            const ssize_t result = call();
            return result == -FI_ENOMEM ? -FI_EAGAIN : result;
        },
        where);
}

bool is_clean_failure(int error) {
    return error == FI_ENOMEM || error == FI_ECONNRESET || error == FI_ECONNABORTED ||
           error == FI_ECONNREFUSED || error == FI_EHOSTUNREACH;
}

// A close reports, once, a loss that no operation has.
void close_after_any_loss(Endpoint &endpoint) {
    if (is_clean_failure(-endpoint.try_close()))
        ok(endpoint.try_close());
}

struct Joiner {
    Domain domain{{.caps = FI_TAGGED | FI_COLLECTIVE, .enable = false}};
    EventQueue events{domain};
    Endpoint self{domain};
    Owned<fid_av_set> set;
    Owned<fid_mc> group;
    int64_t sum = 0;

    Joiner() {
        ok(fi_ep_bind(self.ep(), events.id(), 0));
        self.enable();
    }
};

void join_and_reduce(uint64_t first, uint64_t length) {
    std::array<Joiner, 2> members;
    for (Joiner &member : members) {
        for (const Joiner &peer : members)
            member.domain.address_of(peer.self);
        fi_av_set_attr both{.start_addr = 0, .end_addr = 1, .stride = 1};
        ok(fi_av_set(member.domain.av, &both, member.set.out(), nullptr));
    }
    flush(members[0].self, members[1].self);

    const Shortage shortage(first, length);
    for (Joiner &member : members)
        insist([&] {
            return fi_join_collective(member.self.ep(), FI_ADDR_NOTAVAIL, member.set, 0,
                                      member.group.out(), nullptr);
        });
    bool joined = true;
    for (const Joiner &member : members) {
        const int error = member.events.next().error;
        require(error == 0 || is_clean_failure(error), "a join ends, or fails cleanly");
        joined &= error == 0;
    }
    constexpr int64_t share = 21;
    std::vector<std::pair<const Joiner *, const Operation *>> pending;
    for (Joiner &member : std::span(members).first(joined ? 2 : 0)) {
        Operation &reduced = member.self.queue().new_operation();
        insist([&] {
            return fi_allreduce(member.self.ep(), &share, 1, nullptr, &member.sum, nullptr,
                                fi_mc_addr(member.group), FI_INT64, FI_SUM, 0, &reduced);
        });
        pending.emplace_back(&member, &reduced);
    }
    for (const auto &[member, reduced] : pending)
        if (!is_clean_failure(reduced->wait().err))
            require_eq(member->sum, 2 * share);
}

SCENARIO(no_memory, a_collective_is_right_or_fails_cleanly, shm_wire) {
    Shortage::everywhere(join_and_reduce);
}

void trigger_sends(uint64_t first, uint64_t length) {
    constexpr uint64_t sends = 3;
    const Endpoint sender({.caps = FI_TAGGED | FI_TRIGGER}), receiver;
    const Counter trigger(sender.domain());
    flush(sender, receiver);
    std::vector<const Operation *> received;
    for (uint64_t tag = 0; tag < sends; ++tag)
        received.push_back(&receiver.receive({.tag = tag}));
    sender.queue().set_polled(false); // its contexts are not Operations

    const Shortage shortage(first, length);
    std::array<fi_triggered_context, sends + 1> contexts{};
    const Operation &source = sender.prepare({});
    const iovec piece{source.buffer.data(), tiny_size};
    for (uint64_t tag = 0; tag <= sends; ++tag) {
        contexts.at(tag) = {FI_TRIGGER_THRESHOLD, {.threshold = {trigger, tag < sends ? 1U : 2U}}};
        const fi_msg_tagged message{.msg_iov = &piece,
                                    .iov_count = 1,
                                    .addr = sender.address_of(receiver),
                                    .tag = tag,
                                    .context = &contexts.at(tag)};
        insist([&] { return fi_tsendmsg(sender.ep(), &message, FI_TRIGGER | FI_COMPLETION); });
    }
    ok(fi_cancel(sender.id(), &contexts.back()));
    ok(fi_cntr_add(trigger, 1));

    std::map<const void *, int> errors;
    wait_until(
        [&] {
            fi_cq_err_entry entry{};
            const ssize_t result = fi_cq_read(sender.cq(), &entry, 1);
            if (result == 1 || (result == -FI_EAVAIL && fi_cq_readerr(sender.cq(), &entry, 0) == 1))
                require(errors.emplace(entry.op_context, entry.err).second, "each ends once");
            return errors.size() == contexts.size();
        },
        "the triggered sends");
    require_eq(errors.at(&contexts.back()), FI_ECANCELED);
    for (uint64_t tag = 0; tag < sends; ++tag)
        if (!is_clean_failure(errors.at(&contexts.at(tag))))
            require_eq(received[tag]->succeeds().tag, tag);
}

SCENARIO(no_memory, each_triggered_send_ends_once, shm_wire) {
    Shortage::everywhere(trigger_sends);
}

void connect_and_shut_down(uint64_t first, uint64_t length) {
    Domain domain({.caps = FI_MSG, .type = FI_EP_MSG, .enable = false});
    const EventQueue requests(domain), client_events(domain), server_events(domain);
    Queue queue(domain);
    Owned<fid_pep> listener;
    ok(fi_passive_ep(domain.fabric, domain.info, listener.out(), nullptr));
    ok(fi_pep_bind(listener, requests.id(), 0));
    ok(fi_listen(listener));
    Endpoint client(domain, queue);
    ok(fi_ep_bind(client.ep(), client_events.id(), 0));
    ok(fi_enable(client.ep()));
    const auto has_event = [](const EventQueue &events) {
        std::array<char, 512> entry{};
        uint32_t kind = 0;
        return fi_eq_read(events, &kind, entry.data(), entry.size(), FI_PEEK) != -FI_EAGAIN;
    };

    const Shortage shortage(first, length);
    insist([&] { return fi_connect(client.ep(), Name::of(listener.id()).bytes.data(), "hi", 2); });
    wait_until([&] { return has_event(requests) || has_event(client_events); }, "an event");
    if (has_event(client_events)) {
        Shortage::end();
        require(is_clean_failure(client_events.next().error), "it fails cleanly");
        return close_after_any_loss(client);
    }
    const Info request(static_cast<fi_info *>(requests.expect(FI_CONNREQ, listener.id()).context));
    std::optional<Endpoint> accepted;
    Shortage::without([&] {
        accepted.emplace(domain, queue, request);
        ok(fi_ep_bind(accepted->ep(), server_events.id(), 0));
        ok(fi_enable(accepted->ep()));
    });
    insist([&] { return fi_accept(accepted->ep(), "ho", 2); });
    server_events.expect(FI_CONNECTED, accepted->id());
    wait_until([&] { return has_event(server_events) || has_event(client_events); }, "an event");
    if (has_event(server_events) && !has_event(client_events)) {
        Shortage::end();
        close_after_any_loss(*accepted);
        static_cast<void>(client_events.next()); // whatever it says, the client does not wait
        return close_after_any_loss(client);
    }
    if (!has_event(server_events) && client_events.next().error == 0) {
        insist([&] { return fi_shutdown(client.ep(), 0); });
        server_events.expect(FI_SHUTDOWN, accepted->id());
    }
    Shortage::end();
    close_after_any_loss(client);
    close_after_any_loss(*accepted);
}

SCENARIO(no_memory, a_connection_is_made_and_ended_or_fails_cleanly, shm_wire) {
    Shortage::everywhere(connect_and_shut_down);
}

} // namespace
} // namespace softhfi::test

// These replace the C++ library's for the whole process, and so for the provider too.
[[gnu::visibility("default"), gnu::noinline]] void *operator new(size_t size) {
    void *memory = softhfi::test::Shortage::strikes(__builtin_return_address(0))
                       ? nullptr
                       : std::malloc(std::max<size_t>(size, 1));
    if (memory == nullptr)
        throw std::bad_alloc();
    return memory;
}

[[gnu::visibility("default")]] void *operator new(size_t size,
                                                  const std::nothrow_t & /*tag*/) noexcept {
    return std::malloc(std::max<size_t>(size, 1));
}

[[gnu::visibility("default")]] void operator delete(void *memory) noexcept {
    std::free(memory);
}

[[gnu::visibility("default")]] void operator delete(void *memory, size_t /*size*/) noexcept {
    std::free(memory);
}
