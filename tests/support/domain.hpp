#pragma once

#include "tests/support/check.hpp"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>

#include <array>
#include <netinet/in.h>
#include <vector>

namespace softhfi::test {

constexpr uint32_t api_version = FI_VERSION(1, 17);

void close_or_fail_later(fid *object);

// Owns a libfabric object: `Owned<fid_cq> cq; ok(fi_cq_open(domain, &attr, cq.out(), nullptr));`
template <class Object> class Owned {
public:
    Owned() = default;
    Owned(Owned &&other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
    ~Owned() {
        if (object_ != nullptr)
            close_or_fail_later(id());
    }

    Object **out() { return &object_; }
    operator Object *() const { return object_; }
    [[nodiscard]] fid *id() const { return &object_->fid; }

    // Gives fi_close's result, and keeps an object that refused.
    int close() {
        const int result = fi_close(id());
        if (result == 0)
            object_ = nullptr;
        return result;
    }

private:
    Object *object_ = nullptr;
};

// Owns a list of fi_info.
class Info {
public:
    explicit Info(fi_info *list = nullptr) : list_(list) {}
    Info(Info &&other) noexcept : list_(std::exchange(other.list_, nullptr)) {}
    ~Info() { fi_freeinfo(list_); }

    fi_info **out() { return &list_; }
    operator fi_info *() const { return list_; }
    fi_info *operator->() const { return list_; }

private:
    fi_info *list_;
};

// An endpoint's address, as fi_getname gives it. Benchmarks also hold other providers' in it.
struct Name {
    alignas(sockaddr_in) std::array<char, 64> bytes{};
    size_t size = 0;

    static Name of(fid *endpoint);
    static Name of(const char *ip, uint16_t port);
    [[nodiscard]] sockaddr_in socket_address() const;
    [[nodiscard]] uint16_t port() const { return ntohs(socket_address().sin_port); }
    [[nodiscard]] std::string text() const; // "127.0.0.1:5000"
    bool operator==(const Name &) const = default;
};

// What a test asks of the provider. The defaults are close to what MPI asks.
struct Options {
    uint64_t caps = FI_MSG | FI_TAGGED | FI_DIRECTED_RECV;
    uint64_t mode = 0;
    int mr_mode = 0;
    fi_ep_type type = FI_EP_RDM;
    fi_threading threading = FI_THREAD_DOMAIN;
    fi_progress progress = FI_PROGRESS_MANUAL;
    fi_av_attr av{.type = FI_AV_TABLE};
    fi_cq_attr cq{.format = FI_CQ_FORMAT_TAGGED};
    bool selective = false; // FI_SELECTIVE_COMPLETION, in both directions
    uint64_t op_flags = 0;  // the same
    uint64_t order = 0;
    bool enable = true; // false leaves the test to bind more, and then enable
    Name name{};        // where the endpoint is to be, if anywhere
    std::string auth_key{};
    const char *provider = "softhfi";
};

// Hints that name the provider and nothing else.
Info bare_hints(const char *provider = "softhfi");
Info hints_for(const Options &options);
Info find_info(const fi_info *hints, Where where = Where());

// A fabric, a domain and an address vector.
class Domain {
public:
    explicit Domain(const Options &wanted = {});

    // Inserts the name at its first use.
    fi_addr_t address_of(const Name &name);
    void remove(const Name &name);

    Options options;
    Info info;
    Owned<fid_fabric> fabric;
    Owned<fid_domain> domain;
    Owned<fid_av> av;

private:
    std::vector<std::pair<Name, fi_addr_t>> inserted_;
};

} // namespace softhfi::test
