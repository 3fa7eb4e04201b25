#include "tests/prov/simulation/application.hpp"

#include "tests/prov/psm/rig.hpp"

#include <cstring>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

namespace softhfi::test {
namespace {

uint64_t tag_of(size_t source, size_t number) {
    return source << 32 | number;
}

// Each message is its own stretch of one pattern.
Bytes contents(uint64_t tag, size_t size) {
    static const Buffer pattern = patterned(Application::largest_message + 1024, 1);
    return Bytes(pattern).subspan(((tag >> 32) * 251 + tag) % 1024, size);
}

} // namespace

Application::Application(World &world, size_t index, Address address, const Parameters &parameters,
                         uint64_t seed, bool names_sources)
    : rank(index), directed(names_sources),
      process(world, address, parameters, seed, std::as_writable_bytes(std::span(written))),
      world_(world) {
    world.trace(" ", rank, " starts at ", address.text(), parameters.uses_shm() ? " with shm" : "",
                parameters.faults.any() ? " with faults" : "");
}

Application::Operation &Application::new_send(size_t to, size_t size) {
    world_.trace(" ", rank, " sends number ", peers.at(to).sends.size(), " to ", to, ", ", size,
                 " bytes");
    return peers.at(to).sends.emplace_back(
        Operation{.started_at = world_.clock.now(), .size = size});
}

// A call that is short of room or memory says nothing of the peer.
void Application::note_result(size_t peer, Operation &operation, ssize_t result) {
    if (result == 0)
        return;
    world_.trace(" ", rank, " is refused: ", fi_strerror(static_cast<int>(-result)));
    operation.outcome = Outcome::refused;
    if (result != -FI_EAGAIN)
        peers.at(peer).errors.push_back(world_.clock.now());
}

void Application::inject(size_t to, size_t size) {
    const uint64_t tag = tag_of(rank, peers.at(to).sends.size());
    Operation &operation = new_send(to, size);
    operation.outcome = Outcome::succeeded;
    const Bytes data = contents(tag, size);
    note_result(to, operation,
                process.call([&] { return fi_tinject(process.ep, data.data(), size, to, tag); }));
}

void Application::send(size_t to, size_t size, uint64_t flags) {
    const uint64_t tag = tag_of(rank, peers.at(to).sends.size());
    Operation &operation = new_send(to, size);
    const iovec piece{const_cast<std::byte *>(contents(tag, size).data()), size};
    const fi_msg_tagged message{
        .msg_iov = &piece, .iov_count = 1, .addr = to, .tag = tag, .context = &operation};
    note_result(to, operation, process.call([&] {
        return flags == 0 ? fi_tsend(process.ep, piece.iov_base, size, nullptr, to, tag, &operation)
                          : fi_tsendmsg(process.ep, &message, flags);
    }));
}

void Application::inject_write(size_t to) {
    const uint64_t value = peers.at(to).last_write + 1;
    world_.trace(" ", rank, " writes to ", to);
    const ssize_t result = process.call([&] {
        return fi_inject_write(process.ep, &value, sizeof value, to, rank * sizeof value,
                               SimulatedProcess::region_key);
    });
    Operation write;
    note_result(to, write, result);
    if (result == 0)
        peers.at(to).last_write = value;
}

void Application::receive(size_t from) {
    Receive &receive = receives.emplace_back();
    receive.source = directed ? from : anybody;
    world_.trace(" ", rank, " posts a receive for ", directed ? std::to_string(from) : "anybody");
    receive.room = std::make_unique_for_overwrite<std::byte[]>(largest_message);
    const ssize_t result = process.call([&] {
        return fi_trecv(process.ep, receive.room.get(), largest_message, nullptr,
                        directed ? from : FI_ADDR_UNSPEC, 0, ~uint64_t{0},
                        static_cast<Operation *>(&receive));
    });
    if (result != 0)
        receives.pop_back();
}

bool Application::awaits(size_t from) const {
    return std::ranges::any_of(receives, [&](const Receive &receive) {
        return receive.outcome == Outcome::pending && (!directed || receive.source == from);
    });
}

bool Application::has_pending_sends() const {
    return std::ranges::any_of(peers, [](const Dealings &peer) {
        return std::ranges::count(peer.sends, Outcome::pending, &Operation::outcome) > 0;
    });
}

void Application::complete(const fi_cq_tagged_entry &entry) {
    auto &operation = *static_cast<Operation *>(entry.op_context);
    if (operation.outcome != Outcome::pending)
        throw std::runtime_error("an operation completed twice");
    operation.outcome = Outcome::succeeded;
    operation.ended_at = world_.clock.now();
    world_.trace(" ", rank, " completes number ", entry.tag & UINT32_MAX, " of ", entry.tag >> 32);
    if ((entry.flags & FI_RECV) == 0)
        return;
    auto &receive = static_cast<Receive &>(operation);
    receive.intact =
        (!directed || receive.source == entry.tag >> 32) &&
        std::memcmp(receive.room.get(), contents(entry.tag, entry.len).data(), entry.len) == 0;
    receive.source = entry.tag >> 32;
    receive.number = entry.tag & UINT32_MAX;
    receive.size = entry.len;
    receive.room = nullptr;
}

// The text of an error ends with the address of its peer.
bool Application::take_error() {
    std::array<char, 256> text{};
    fi_cq_err_entry entry{.err_data = text.data(), .err_data_size = text.size()};
    if (process.call([&] { return fi_cq_readerr(process.cq, &entry, 0); }) != 1)
        return false;
    world_.trace(
        " ", rank,
        (entry.flags & FI_RECV) != 0 ? " fails to receive: " : " fails to send: ", text.data());
    if (auto *operation = static_cast<Operation *>(entry.op_context)) {
        operation->outcome = Outcome::failed;
        operation->ended_at = world_.clock.now();
        if ((entry.flags & FI_RECV) != 0)
            static_cast<Receive *>(operation)->room = nullptr;
    }
    if (const char *port = std::strrchr(text.data(), ':'))
        peers.at(std::strtoul(port + 1, nullptr, 10) - simulated_address(0, 0).port)
            .errors.push_back(world_.clock.now());
    return true;
}

bool Application::poll() {
    for (bool any = false;; any = true) {
        fi_cq_tagged_entry entry{};
        const ssize_t result = process.call([&] { return fi_cq_read(process.cq, &entry, 1); });
        if (result == 1)
            complete(entry);
        else if (result != -FI_EAVAIL || !take_error())
            return any;
    }
}

// A sanitizer would show any later use of them.
void Application::free_buffers() {
    for (Receive &receive : receives)
        receive.room = nullptr;
}

// A careful program reads its queue first, and closes again after an error.
void Application::close() {
    world_.trace(" ", rank, " closes");
    life = Life::closing;
    const Shortage during = std::exchange(process.own_shortage, {});
    poll();
    process.own_shortage = during;
    for (int tries = 0; process.close() != 0; ++tries) {
        close_failed = true;
        process.own_shortage = {};
        if (tries == 3)
            throw std::runtime_error("an endpoint would not close");
    }
    process.own_shortage = {};
    poll();
    free_buffers();
    world_.trace(" ", rank, close_failed ? " has closed after an error" : " has closed");
    life = Life::closed;
}

void Application::begin_exit() {
    poll();
    world_.trace(" ", rank, " exits");
    life = Life::exiting;
    free_buffers();
    continue_exit();
}

void Application::continue_exit() {
    if (!process.progress_exit())
        return;
    process.kill();
    world_.trace(" ", rank, " has exited");
    life = Life::exited;
}

void Application::kill() {
    process.kill();
    world_.trace(" ", rank, " is killed");
    life = Life::killed;
}

} // namespace softhfi::test
