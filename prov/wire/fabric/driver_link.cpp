#include "prov/wire/fabric/driver_link.hpp"

#include "prov/base/error.hpp"
#include "prov/base/log.hpp"
#include "prov/wire/fabric_socket.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace softhfi::wire {
namespace {

using packet::Record;

constexpr size_t longest_copied_message = 4096; // a longer one keeps the buffer that it came in

bool wakes(const DriverLink::Arrival &arrival) noexcept {
    Bytes packet = arrival.packet;
    packet::Header header{};
    return !take(packet, header) || header.makes_entry();
}

} // namespace

void DriverLink::Inbox::pop() noexcept {
    if (wakes(arrivals.front()))
        wakings.pop_front();
    arrivals.pop_front();
}

DriverLink::DriverLink(const std::string &fabric, const packet::Join &join)
    : fabric_(fabric), socket_(connect_to_fabric(fabric)) {
    if (const int error = send_locally(socket_, bytes_of(join)))
        throw Error(error, "joining the fabric model: " + describe_errno(error));
    await_fabric_answer(socket_);
    std::array<Descriptor, 2> attached;
    await_fabric_message(socket_, std::as_writable_bytes(std::span(&welcome_, 1)), attached);
    if (!attached[0])
        throw Error(EMFILE, "joining the fabric model: " + describe_errno(EMFILE));
    bell_ = std::move(attached[0]);
    if (welcome_.replay_entries > 0)
        recording_ = Mapping(attached[1], welcome_.replay_entries * sizeof(packet::ComputeEntry));
    checked(fcntl(socket_.get(), F_SETFL, 0), "fcntl");
    outgoing_.reserve(packet::max_fabric_message);
}

std::span<const packet::ComputeEntry> DriverLink::recording() const noexcept {
    return {reinterpret_cast<const packet::ComputeEntry *>(recording_.data()),
            welcome_.replay_entries};
}

void DriverLink::end() noexcept {
    if (!std::exchange(ended_, true) && has_endpoints())
        complain("the fabric model has ended");
    shutdown(socket_.get(), SHUT_RDWR);
}

std::vector<uint16_t> DriverLink::open(Record request, const std::string &virtual_fabric) {
    if (virtual_fabric.size() > packet::max_record_body)
        throw Error(EINVAL, "the name of the virtual fabric is too long");
    inboxes_.try_emplace(request.endpoint);
    post(request, {{std::as_bytes(std::span(virtual_fabric))}});
    flush();
    const std::optional<Arrival> answer = await_answer();
    if (!answer || answer->record.kind != Record::Kind::opened) {
        inboxes_.erase(request.endpoint);
        if (!answer)
            throw Error(ECONNRESET, "the fabric model has ended");
        throw Error(EINVAL, std::string(reinterpret_cast<const char *>(answer->packet.data()),
                                        answer->packet.size()));
    }
    std::vector<uint16_t> pkeys(answer->packet.size() / sizeof(uint16_t));
    std::memcpy(pkeys.data(), answer->packet.data(), pkeys.size() * sizeof(uint16_t));
    return pkeys;
}

void DriverLink::close(uint32_t endpoint, Ticks now) noexcept {
    inboxes_.erase(endpoint);
    post(Record::of(Record::Kind::close, now, endpoint));
    flush();
}

Ticks DriverLink::first_waking() const noexcept {
    Ticks first = never;
    for (const auto &[endpoint, inbox] : inboxes_)
        if (!inbox.wakings.empty())
            first = std::min(first, inbox.wakings.front());
    return first;
}

void DriverLink::post(Record record, const packet::Frame &body) noexcept {
    record.size = body.size();
    if (outgoing_.size() + sizeof record + record.size > packet::max_fabric_message)
        flush();
    append(outgoing_, bytes_of(record));
    body.append_to(outgoing_);
    holds_packets_ |= record.kind == Record::Kind::packet;
}

// What is sent to a model that has ended is lost, and the next wait finds that out.
void DriverLink::send(Bytes message) const noexcept {
    TEMP_FAILURE_RETRY(::send(socket_.get(), message.data(), message.size(), MSG_NOSIGNAL));
}

void DriverLink::flush() noexcept {
    if (!outgoing_.empty())
        send(outgoing_);
    outgoing_.clear();
    holds_packets_ = false;
}

void DriverLink::interrupt(uint32_t turn) const noexcept {
    send(bytes_of(Record{.kind = Record::Kind::interrupt, .value = turn}));
}

std::optional<DriverLink::Resumed> DriverLink::wait(Ticks now, const packet::Wait &wait) noexcept {
    post(Record::of(Record::Kind::wait, now), {{bytes_of(wait)}});
    flush();
    std::optional<Arrival> answer = await_answer();
    packet::Turn turn;
    if (!answer || !take(answer->packet, turn))
        return std::nullopt;
    return Resumed{answer->record.time, turn, static_cast<packet::Resume>(answer->record.value)};
}

std::optional<DriverLink::Arrival> DriverLink::await_answer() noexcept try {
    while (!ended_) {
        if (!incoming_)
            incoming_ = std::make_shared_for_overwrite<std::byte[]>(packet::max_fabric_message);
        const ssize_t received =
            TEMP_FAILURE_RETRY(recv(socket_.get(), incoming_.get(), packet::max_fabric_message, 0));
        if (received <= 0)
            break;
        const auto size = static_cast<size_t>(received);
        std::shared_ptr<std::byte[]> message;
        if (size > longest_copied_message) {
            message = std::move(incoming_);
        } else {
            message = std::make_shared_for_overwrite<std::byte[]>(size);
            std::memcpy(message.get(), incoming_.get(), size);
        }
        Record record;
        for (Bytes rest(message.get(), size); const auto body = take_record(rest, record);) {
            Arrival arrival{record, *body, message};
            if (record.kind != Record::Kind::packet && record.kind != Record::Kind::gone)
                return arrival;
            if (const auto inbox = inboxes_.find(record.endpoint); inbox != inboxes_.end()) {
                if (wakes(arrival))
                    inbox->second.wakings.push_back(record.time);
                inbox->second.arrivals.push_back(std::move(arrival));
            }
        }
    }
    end();
    return std::nullopt;
} catch (const std::bad_alloc &) {
    complain("out of memory for what the fabric model has sent");
    end();
    return std::nullopt;
}

} // namespace softhfi::wire
