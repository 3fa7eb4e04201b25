#include "prov/ofi/address_table.hpp"

#include "prov/base/random.hpp"
#include "prov/ofi/limits.hpp"
#include "prov/ofi/object.hpp"
#include "prov/wire/local_socket.hpp"

#include <atomic>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

namespace softhfi::ofi {
namespace {

constexpr size_t longest_table_name = 64;

// Opens the memfd with this label that another process holds.
Descriptor open_memfd_of(pid_t pid, const std::string &label) {
    const std::unique_ptr<DIR, int (*)(DIR *)> descriptors(
        opendir(("/proc/" + std::to_string(pid) + "/fd").c_str()), closedir);
    const std::string wanted = "/memfd:" + label + " (deleted)";
    while (const dirent *entry = descriptors ? readdir(descriptors.get()) : nullptr) {
        std::string target(wanted.size() + 1, '\0');
        target.resize(static_cast<size_t>(std::max<ssize_t>(
            0, readlinkat(dirfd(descriptors.get()), entry->d_name, target.data(), target.size()))));
        if (target == wanted)
            return Descriptor(
                checked(openat(dirfd(descriptors.get()), entry->d_name, O_RDWR | O_CLOEXEC),
                        "opening a shared address vector"));
    }
    throw Error(FI_EACCES, "the process that holds the shared address vector cannot be read");
}

Descriptor connect_to_any(const std::string &prefix) {
    for (const std::string &name : wire::find_listeners(prefix))
        if (Descriptor socket = wire::connect_locally(name); socket && wire::same_user_pid(socket))
            return socket;
    return {};
}

} // namespace

struct AddressTable::Layout {
    struct Entry {
        Address address;
        std::atomic<bool> used; // set once the address is whole
    };

    std::atomic<uint64_t> end;
    std::array<Entry, max_addresses> entries;
    std::array<uint64_t, max_addresses> index_list; // only in a shared table
};

AddressTable::AddressTable(const char *name, bool read_only) : shared_(name != nullptr) {
    if (shared_)
        open_shared(name, read_only);
    else
        pages_ = Mapping(offsetof(Layout, index_list));
}

void AddressTable::open_shared(const std::string &name, bool read_only) {
    require(name.size() <= longest_table_name, FI_EINVAL,
            "the name of an address vector has at most 64 bytes");
    const std::string label = "softhfi-av-" + std::to_string(geteuid()) + '-' + name;
    const std::string holders = "softhfi-av-holder/" + std::to_string(geteuid()) + '/' +
                                std::to_string(std::hash<std::string>()(name)) + '/';
    Descriptor holder = wire::connect_locally(label);
    if (!holder)
        holder = connect_to_any(holders);
    if (!holder) {
        require(!read_only, FI_ENOENT, "no process has an address vector of that name");
        memory_ = create_shared_memory(label.c_str(), sizeof(Layout));
        try {
            name_socket_ = wire::listen_locally(label);
        } catch (const Error &) { // another process was just ahead of us
            holder = wire::connect_locally(label);
            if (!holder)
                throw;
            memory_ = {};
        }
    }
    if (holder) {
        const std::optional<pid_t> pid = wire::same_user_pid(holder);
        require(pid.has_value(), FI_EACCES, "another user has an address vector of that name");
        memory_ = open_memfd_of(*pid, label);
        name_socket_ = wire::listen_locally(holders + std::to_string(random_token()));
    }
    pages_ = Mapping(memory_, sizeof(Layout));
}

uint64_t *AddressTable::index_list() const noexcept {
    return layout().index_list.data();
}

uint64_t AddressTable::end() const noexcept {
    return std::min<uint64_t>(layout().end, max_addresses);
}

std::optional<uint64_t> AddressTable::insert(Address address) {
    const auto [seen, is_new] = indexes_.try_emplace(address); // nothing can fail after this
    const uint64_t index = freed_.empty() ? layout().end++ : freed_.extract(freed_.begin()).value();
    if (index >= max_addresses)
        return std::nullopt;
    layout().entries[index].address = address;
    layout().entries[index].used = true;
    if (shared_)
        layout().index_list[index] = index;
    if (is_new)
        seen->second = index;
    return index;
}

bool AddressTable::remove(uint64_t index) {
    if (!at(index))
        return false;
    freed_.insert(index);
    layout().entries[index].used = false;
    return true;
}

std::optional<Address> AddressTable::at(uint64_t index) const noexcept {
    if (index >= max_addresses || !layout().entries[index].used)
        return std::nullopt;
    return layout().entries[index].address;
}

std::optional<uint64_t> AddressTable::find(Address address) noexcept {
    const auto seen = indexes_.find(address);
    if (seen != indexes_.end() && at(seen->second) == address)
        return seen->second;
    if (seen == indexes_.end() && !shared_)
        return std::nullopt;
    // It has moved, or another process may have inserted it.
    for (uint64_t index = 0; index < end(); ++index) {
        if (at(index) != address)
            continue;
        try {
            return indexes_[address] = index;
        } catch (const std::bad_alloc &) {
            return index; // it will be searched for again
        }
    }
    indexes_.erase(address);
    return std::nullopt;
}

} // namespace softhfi::ofi
