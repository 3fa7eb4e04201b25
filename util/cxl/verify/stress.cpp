#include "util/cxl/verify/stress.hpp"

#include "util/cxl/model/simulator.hpp"

#include <future>

namespace softhfi::cxl {
namespace {

// Accesses that are under way together never overlap in a byte that one of them writes. So each has
// one right result, however they race for their lines.
class RandomRun {
public:
    RandomRun(uint64_t seed, Rules rules)
        : simulator_({.devices = devices,
                      .lines = lines,
                      .cache = {4 * line_bytes, 2, 4},
                      .link = {.credits = 3, .error_rate = 0.05},
                      .rules = rules,
                      .seed = seed}) {}

    CounterSet run(unsigned accesses) {
        for (unsigned idle = 0; finished_ < accesses || any_active(); ++idle) {
            simulator_.shuffle();
            const size_t index = simulator_.rng().below(slots_.size());
            if (!slots_[index].active && finished_ < accesses)
                plan(slots_[index], index == host_slot);
            else if (slots_[index].active && advance(index))
                idle = 0;
            if (idle > 1'000'000)
                throw Error(EDEADLK, "the run is stuck");
        }
        compare_all();
        return simulator_.count();
    }

private:
    static constexpr unsigned devices = 3;
    static constexpr unsigned slots_each = 4;
    static constexpr size_t host_slot = size_t{devices} * slots_each;
    static constexpr uint64_t lines = 12;
    using Kind = Operation::Kind;

    struct Slot {
        Operation operation;
        Outcome outcome;
        Line bytes{};
        Atomic atomic;
        bool active = false;
        bool started = false;
        bool writes = false;
    };

    [[nodiscard]] bool any_active() const { return std::ranges::any_of(slots_, &Slot::active); }

    void choose_request(Operation &operation) {
        const auto code = static_cast<unsigned>(1 + simulator_.rng().below(15));
        const Request request = operation.request = static_cast<Request>(code < 15 ? code : 16);
        const bool overwrites = request == Request::rd_own_no_data && simulator_.rng().chance(0.5);
        if (overwrites || request == Request::itom_wr || request == Request::mem_wr ||
            request == Request::wo_wr_inv_f)
            operation.piece = {operation.piece.line};
        else if (!returns_data(request) && !is_write(request))
            operation.piece.size = 0;
    }

    void plan(Slot &slot, bool host) {
        Rng &rng = simulator_.rng();
        slot = {};
        Operation &operation = slot.operation;
        operation.piece = Piece::first_of(rng.below(lines * line_bytes), 1 + rng.below(12));
        operation.kind = static_cast<Kind>(std::min<uint64_t>(rng.below(host ? 2 : 10), 6));
        operation.target = slot.bytes.data();
        operation.outcome = &slot.outcome;
        std::ranges::generate(slot.bytes, [&] { return static_cast<std::byte>(rng.next()); });
        if (operation.kind == Kind::atomic) {
            operation.piece = {operation.piece.line, static_cast<uint8_t>(8 * rng.below(8)), 8};
            slot.atomic = {Atomic::Kind::add, rng.next()};
            operation.target = &slot.atomic;
        } else if (operation.kind == Kind::evict) {
            operation.piece.size = 0;
        } else if (operation.kind == Kind::request) {
            choose_request(operation);
        } else if (rng.chance(0.1)) {
            operation.piece = {operation.piece.line};
        }
        slot.writes = operation.kind == Kind::request
                          ? !returns_data(operation.request)
                          : operation.kind != Kind::load && operation.kind != Kind::streamed_load;
        slot.active = std::ranges::none_of(slots_, [&](const Slot &other) {
            const Piece ours = operation.piece;
            const Piece theirs = other.operation.piece;
            return other.active && (slot.writes || other.writes) && ours.line == theirs.line &&
                   ours.offset < theirs.offset + theirs.size &&
                   theirs.offset < ours.offset + ours.size;
        });
    }

    // True if the access has now ended.
    bool advance(size_t index) {
        Slot &slot = slots_[index];
        const Piece piece = slot.operation.piece;
        if (!slot.started)
            slot.started = index == host_slot
                               ? simulator_.host_access(piece, slot.writes, slot.bytes.data())
                               : simulator_.cache(index / slots_each).try_start(slot.operation);
        if (!slot.started || slot.outcome.pending != 0)
            return false;
        slot.active = false;
        if (slot.outcome.error == EPERM) // a request that the line's state does not allow
            return true;
        ++finished_;
        std::byte *flat = &flat_[piece.line][piece.offset];
        if (slot.operation.kind == Kind::atomic) {
            expect(flat, &slot.atomic.previous, piece);
            slot.atomic.apply(flat, piece.size);
        } else if (slot.writes) {
            std::memcpy(flat, slot.bytes.data(), piece.size);
        } else {
            expect(flat, slot.bytes.data(), piece);
        }
        return true;
    }

    void expect(const std::byte *flat, const void *got, Piece piece) const {
        if (std::memcmp(flat, got, piece.size) != 0)
            throw Error(EIO, "access " + std::to_string(finished_) + " read line " +
                                 std::to_string(piece.line) + " wrongly");
    }

    void compare_all() {
        for (uint64_t line = 0; line < lines; ++line) {
            Line got{};
            for (unsigned steps = 0; !simulator_.host_access({line}, false, got.data()); ++steps) {
                if (steps > 1'000'000)
                    throw Error(EDEADLK, "the host cannot get a line back");
                simulator_.shuffle();
            }
            expect(flat_[line].data(), got.data(), {line});
        }
    }

    Simulator simulator_;
    std::array<Line, lines> flat_{};
    std::array<Slot, host_slot + 1> slots_{};
    unsigned finished_ = 0;
};

constexpr unsigned adding_threads = 2;
constexpr unsigned adding_devices = 3;
constexpr unsigned adders = adding_threads + adding_devices;
constexpr unsigned adds_a_round = 7;

struct Contested {
    uint64_t counter;
    std::array<uint8_t, adders> bytes;
};

// `add(n)` adds to the counter and returns what it held. Nobody begins a round until the counter
// shows that all have ended the last, so the line keeps changing hands.
void contend(unsigned rounds, auto &&add, auto &&increment_own_byte) {
    for (uint64_t round = 0; round < rounds; ++round) {
        const Time limit = monotonic_now() + std::chrono::seconds(60);
        while (add(0) < round * adders * adds_a_round) {
            if (monotonic_now() > limit)
                throw Error(EIO, "an addition to the counter was lost");
            std::this_thread::sleep_for(std::chrono::microseconds(20));
        }
        for (unsigned repeat = 0; repeat < adds_a_round; ++repeat) {
            increment_own_byte();
            add(1);
        }
    }
}

} // namespace

CounterSet random_run(uint64_t seed, unsigned accesses, Rules rules) {
    return RandomRun(seed, rules).run(accesses);
}

CounterSet contention(Region::Mode mode, unsigned rounds) {
    const auto on_device = [&](softhfi_device *device, unsigned index) {
        const uint64_t own = offsetof(Contested, bytes) + adding_threads + index;
        const auto add = [&](uint64_t amount) {
            uint64_t held = 0;
            device_call(softhfi_device_atomic(device, SOFTHFI_ATOMIC_ADD, 0, 8, amount, &held));
            return held;
        };
        contend(rounds, add, [&] {
            uint8_t value = 0;
            device_call(softhfi_device_load(device, SOFTHFI_TARGET_CACHED, own, &value, 1));
            ++value;
            device_call(softhfi_device_store(device, SOFTHFI_TARGET_CACHED, own, &value, 1));
        });
    };
    Testbed bed({.devices = adding_devices, .mode = mode}, on_device);
    auto &line = *reinterpret_cast<Contested *>(bed.region().bytes().data());
    const auto touch = [&](auto &&body) {
        return bed.touch(&line, sizeof line, Access::write, body);
    };
    const auto on_host = [&](unsigned index) {
        const auto add = [&](uint64_t amount) {
            return touch([&] { return std::atomic_ref(line.counter).fetch_add(amount); });
        };
        contend(rounds, add, [&] { touch([&] { ++line.bytes[index]; }); });
    };

    std::future<void> second = std::async(std::launch::async, on_host, 1);
    on_host(0);
    second.get();
    for (unsigned device = 0; device < adding_devices; ++device)
        if (!bed.join(device))
            throw Error(EIO, "a device failed");
    const Contested result = touch([&] { return line; });
    if (result.counter != uint64_t{rounds} * adders * adds_a_round)
        throw Error(EIO, "the counter is " + std::to_string(result.counter));
    for (const uint8_t byte : result.bytes)
        if (byte != static_cast<uint8_t>(rounds * adds_a_round))
            throw Error(EIO, "a byte is " + std::to_string(byte));
    return bed.region().count();
}

} // namespace softhfi::cxl
