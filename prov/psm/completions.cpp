#include "prov/psm/completions.hpp"

namespace softhfi::psm {

Completions::~Completions() {
    while (!held_.empty()) {
        Request &request = held_.pop_front();
        if (request.has(option::shared)) // it was posted to a context that stays open
            pool.finish(request);
        else
            pool.discard(request);
    }
}

void Completions::conclude(Peer &peer, Request &request, int error) noexcept {
    if (request.has(option::underway)) {
        request.options &= ~option::underway;
        --peer.unfinished;
        if (peer.barrier == &request) {
            peer.barrier = nullptr;
            peer.update_express();
        }
    }
    if (error != 0) {
        request.error = error;
        request.peer = peer.key;
        request.entry.size = request.excess = 0;
        if (phase_ != Phase::open)
            return held_.push_back(request);
        errors_reported_ += request.has(option::mute) ? 0 : 1;
    }
    pool.finish(request);
}

void Completions::report_held() noexcept {
    while (!held_.empty())
        pool.finish(held_.pop_front());
}

} // namespace softhfi::psm
