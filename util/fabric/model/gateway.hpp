#pragma once

#include "prov/base/address.hpp"
#include "util/fabric/model/model.hpp"

#include <unordered_map>

namespace softhfi::fabric {

// Connects the provider's endpoints to the model. Endpoints know each other by address, so this
// does the work of a driver and of path queries: it gives their packets LIDs, an SL and a P_Key.
class Gateway final : TrafficSource {
public:
    class Client {
    public:
        virtual ~Client() = default;
        virtual void deliver(Address from, Bytes packet, Ticks waited) = 0; // in queues
        virtual void gone(Address peer) = 0;
        virtual void packet_left() {} // so there may be room for another
    };

    explicit Gateway(Model &model) noexcept : model_(model) {}

    // Throws if an endpoint on this HFI could not use that virtual fabric.
    static void check_place(const Plan &plan, NodeId hfi, Lid lid, size_t virtual_fabric);
    // By default, endpoints begin on different paths in the order in which they attach.
    void attach(Address address, NodeId hfi, size_t virtual_fabric, Client &client,
                std::optional<uint32_t> first_path = std::nullopt);
    void detach(Address address);
    [[nodiscard]] size_t attached() const noexcept { return by_address_.size(); }
    // When the last news of an endpoint that has gone will have been given.
    [[nodiscard]] Ticks reports_end() const noexcept { return reports_end_; }

    // The largest datagram that an endpoint should send. One that holds several packets saves work.
    [[nodiscard]] uint32_t datagram_bytes() const noexcept;
    [[nodiscard]] bool has_room(Address from) const; // in its send context
    // False unless the bytes are one 9B packet that fits the MTU.
    bool send(Address from, Address to, std::vector<std::byte> bytes);
    // For two that talk past the fabric: each is to be told when the other has gone.
    void introduce(Address one, Address other);

private:
    struct Endpoint {
        Address address;
        NodeId hfi;
        uint32_t number;
        size_t virtual_fabric;
        Client *client;
        uint32_t first_path;
        size_t queued_bytes = 0;
        std::unordered_map<uint32_t, uint64_t> peers; // the bytes sent to each, by its number
    };

    Endpoint *find(uint32_t number);
    void left(const Packet &packet) override;
    void delivered(Adapter &at, Packet &packet, const Marks &marks) override;
    void report_gone(uint32_t to, Address peer);

    Model &model_;
    // Packets and events may outlive an endpoint, so they know it by a number that is not reused.
    std::unordered_map<uint32_t, Endpoint> endpoints_;
    uint32_t next_number_ = 0;
    Ticks reports_end_{};
    std::unordered_map<Address, Endpoint *, Address::Hash> by_address_;
};

} // namespace softhfi::fabric
