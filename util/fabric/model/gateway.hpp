#pragma once

#include "prov/base/address.hpp"
#include "util/fabric/model/fabric.hpp"

#include <map>
#include <unordered_map>

namespace softhfi::fabric {

// Where the provider's endpoints meet the model. They know each other by address, and this does
// for them what a driver and path queries would: it gives their packets LIDs, an SL and a P_Key.
class Gateway final : Traffic {
public:
    class Client {
    public:
        virtual ~Client() = default;
        virtual void deliver(Address from, Bytes packet, Ticks waited) = 0; // in queues
        virtual void gone(Address peer) = 0;
    };

    explicit Gateway(Fabric &fabric) noexcept : fabric_(fabric) {}

    // Refuses an HFI that can have no endpoint in that virtual fabric.
    static void check_place(const Plan &plan, NodeId hfi, Lid lid, size_t virtual_fabric);
    void attach(Address address, NodeId hfi, size_t virtual_fabric, Client &client);
    void detach(Address address);
    [[nodiscard]] size_t attached() const noexcept { return by_address_.size(); }

    // The largest datagram that an endpoint should send. One that holds several packets saves work.
    [[nodiscard]] uint32_t datagram_bytes() const noexcept;
    [[nodiscard]] bool has_room(Address from) const; // in its send context
    // False unless the bytes are whole 9B packets that fit the MTU.
    bool send(Address from, Address to, Bytes packets);

private:
    struct Endpoint {
        Address address;
        NodeId hfi;
        uint32_t number;
        size_t virtual_fabric;
        Client *client;
        size_t queued_bytes = 0;
        std::map<uint32_t, uint64_t> peers; // the bytes sent to each, by its number
    };

    Endpoint *find(uint32_t number);
    void left(const Packet &packet) override;
    void delivered(Adapter &at, Packet &packet, const Marks &marks) override;
    void report_gone(uint32_t to, Address peer);

    Fabric &fabric_;
    // Packets and events may outlive an endpoint, so they know it by a number that is not reused.
    std::unordered_map<uint32_t, Endpoint> endpoints_;
    uint32_t next_number_ = 0;
    std::map<Address, Endpoint *> by_address_;
};

} // namespace softhfi::fabric
