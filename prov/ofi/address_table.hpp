#pragma once

#include "prov/base/address.hpp"
#include "prov/base/mapping.hpp"

#include <optional>
#include <set>
#include <unordered_map>

namespace softhfi::ofi {

// The entries of an address vector. A new one takes the lowest free index.
//
// A named table is shared by one user's processes on a host, without a file. The process that
// creates it listens on an abstract socket of that name. The others connect to learn its pid, and
// open its memfd through /proc. They then listen too, so the name lasts as long as any of them.
class AddressTable {
public:
    AddressTable(const char *name, bool read_only); // a null name makes it private

    [[nodiscard]] bool shared() const noexcept { return shared_; }
    [[nodiscard]] uint64_t *index_list() const noexcept; // for fi_av_attr::map_addr

    std::optional<uint64_t> insert(Address address); // nothing if it is full
    bool remove(uint64_t index);
    [[nodiscard]] std::optional<Address> at(uint64_t index) const noexcept;
    [[nodiscard]] uint64_t end() const noexcept; // no index in use is this high
    std::optional<uint64_t> find(Address address) noexcept;

private:
    struct Layout;

    [[nodiscard]] Layout &layout() const noexcept {
        return *reinterpret_cast<Layout *>(pages_.data());
    }
    void open_shared(const std::string &name, bool read_only);

    bool shared_;
    Mapping pages_;
    Descriptor memory_;
    Descriptor name_socket_;
    std::set<uint64_t> freed_;
    std::unordered_map<Address, uint64_t, Address::Hash> indexes_; // as last seen
};

} // namespace softhfi::ofi
