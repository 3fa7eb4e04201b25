#pragma once

#include "prov/psm/matcher.hpp"
#include "prov/psm/peer.hpp"

namespace softhfi::test {

// Stands in for the receiver behind a matcher, and notes what the matcher asks of it.
struct RecordingKeeper final : psm::Keeper {
    void accept(psm::Message &message, psm::Request &request) override {
        accepted.emplace_back(&message, &request);
    }
    void discard(psm::Message & /*message*/) override {}
    void fail_at_gap(psm::Peer &peer, unsigned /*context*/,
                     psm::Request &request) noexcept override {
        peer.mark_reported();
        failed = &request;
    }
    bool fail_for_any_gap(const psm::Matcher & /*matcher*/,
                          psm::Request & /*request*/) noexcept override {
        return false;
    }

    std::vector<std::pair<psm::Message *, psm::Request *>> accepted;
    psm::Request *failed = nullptr;
};

} // namespace softhfi::test
