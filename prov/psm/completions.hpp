#pragma once

#include "prov/psm/peer.hpp"
#include "prov/psm/request_pool.hpp"

namespace softhfi::psm {

// How far an endpoint is on its way out.
enum class Phase : uint8_t {
    open,
    closing, // it takes in no more large messages or accesses, and the close may yet fail
    exiting, // the same, and the application may have freed its buffers
};

// Ends the operations that concern a peer. While the endpoint closes, it holds back those that
// fail, since the application is to see them only if the close fails too.
class Completions {
public:
    Completions(RequestPool &domain_pool, const Phase &phase) noexcept
        : pool(domain_pool), phase_(phase) {}
    Completions(const Completions &) = delete;
    Completions &operator=(const Completions &) = delete;
    ~Completions();

    void conclude(Peer &peer, Request &request, int error) noexcept;
    void report_held() noexcept;
    // How many operations have failed where the application sees it.
    [[nodiscard]] uint64_t errors_reported() const noexcept { return errors_reported_; }

    RequestPool &pool;

private:
    const Phase &phase_;
    List<Request> held_;
    uint64_t errors_reported_ = 0;
};

} // namespace softhfi::psm
