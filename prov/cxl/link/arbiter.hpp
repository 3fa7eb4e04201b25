#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace softhfi::cxl {

enum class Layer : uint8_t { io, cachemem };
enum class Power : uint8_t { active, l1, l2 };

// The ARB/MUX. It shares the wire between the two link layers by weighted round robin, and makes
// one power state of their two requests: the wire sleeps only as deeply as both allow.
class Arbiter {
public:
    // The host sends these in a management flit. Both are indexed by Layer.
    struct Settings {
        std::array<uint8_t, 2> weights{1, 1};
        std::array<Power, 2> requests{};
    };

    void apply(const Settings &settings) noexcept {
        const Power before = power();
        settings_ = settings;
        note_change(before);
    }

    // Who sends the next flit. At least one must be ready; a layer that is not loses its turn.
    Layer grant(bool io_ready, bool cachemem_ready) noexcept {
        const bool keeps = turn_ == Layer::io ? io_ready : cachemem_ready;
        const bool wanted = turn_ == Layer::io ? cachemem_ready : io_ready;
        if (!keeps || (wanted && used_ >= settings_.weights[static_cast<size_t>(turn_)])) {
            turn_ = turn_ == Layer::io ? Layer::cachemem : Layer::io;
            used_ = 0;
        }
        ++used_;
        wake(turn_);
        return turn_;
    }

    // Traffic either way makes a layer active.
    void wake(Layer layer) noexcept {
        Power &request = settings_.requests[static_cast<size_t>(layer)];
        if (request == Power::active) [[likely]]
            return;
        const Power before = power();
        request = Power::active;
        note_change(before);
    }

    [[nodiscard]] Power power() const noexcept {
        return std::min(settings_.requests[0], settings_.requests[1]);
    }

    uint64_t power_downs = 0;
    uint64_t power_ups = 0;

private:
    void note_change(Power before) noexcept {
        if (power() != before)
            ++(power() > before ? power_downs : power_ups);
    }

    Settings settings_;
    Layer turn_ = Layer::cachemem;
    uint64_t used_ = 0;
};

} // namespace softhfi::cxl
