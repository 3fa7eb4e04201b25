#pragma once

// How tpacf/_native.py passes arguments and takes results. That file mirrors these structures, and
// the two are always installed together.

#include "util/tpacf/failure.hpp"

#include <atomic>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace softhfi::tpacf::python {

struct Argument {
    const char *name;
    const void *data;
    size_t bytes;
};

// The caller reads `done` and sets `cancelled` while a call runs.
struct Frame {
    const Argument *arguments;
    size_t argument_count;
    // Takes a copy of one result, or of a part to append to it. The name of a failure's is "fault".
    void (*give)(const char *name, const void *bytes, size_t size);
    std::atomic<double> done;
    std::atomic<size_t> cancelled;
};
static_assert(sizeof(Frame) == 5 * sizeof(size_t));

class Call {
public:
    explicit Call(Frame &frame) : frame_(frame) {
        for (const Argument &argument : std::span(frame.arguments, frame.argument_count))
            arguments_.emplace(argument.name, argument);
    }

    // An argument that was not given is empty, or 0.
    [[nodiscard]] bool has(const std::string &name) const { return arguments_.contains(name); }
    template <class Item> [[nodiscard]] std::span<const Item> view(const std::string &name) const {
        if (!has(name))
            return {};
        const Argument &argument = arguments_.at(name);
        return {static_cast<const Item *>(argument.data), argument.bytes / sizeof(Item)};
    }
    template <class Item> [[nodiscard]] std::vector<Item> copy(const std::string &name) const {
        const std::span<const Item> items = view<Item>(name);
        return {items.begin(), items.end()};
    }
    template <class Item> [[nodiscard]] std::optional<Item> find(const std::string &name) const {
        const std::span<const Item> items = view<Item>(name);
        return items.empty() ? std::nullopt : std::optional(items[0]);
    }
    template <class Whole = size_t> [[nodiscard]] Whole whole(const std::string &name) const {
        return static_cast<Whole>(find<uint64_t>(name).value_or(0));
    }
    [[nodiscard]] std::string text(const std::string &name) const {
        const std::span<const char> letters = view<char>(name);
        return {letters.begin(), letters.end()};
    }

    void give(const std::string &name, const auto &values) const {
        frame_.give(name.c_str(), values.data(), std::span(values).size_bytes());
    }

    // Any thread may call this. It throws if the caller has cancelled.
    void report(double done) const {
        if (frame_.cancelled.load(std::memory_order_relaxed) != 0)
            throw std::runtime_error("the call was cancelled");
        // Few calls write, so the threads share this cache line.
        if (done > frame_.done.load(std::memory_order_relaxed) + 1e-3)
            frame_.done.store(done, std::memory_order_relaxed);
    }

private:
    Frame &frame_;
    std::map<std::string, Argument> arguments_;
};

enum Status : int { finished, refused, no_memory, failed };

inline Status guarded(Frame &frame, void (*function)(const Call &)) noexcept {
    const auto report = [&](const std::exception &error, Status status) {
        frame.give("fault", error.what(), std::string_view(error.what()).size());
        return status;
    };
    try {
        function(Call(frame));
        return finished;
    } catch (const Failure &error) {
        return report(error, refused);
    } catch (const std::invalid_argument &error) {
        return report(error, refused);
    } catch (const std::bad_alloc &) {
        return no_memory;
    } catch (const std::exception &error) {
        return report(error, failed);
    }
}

} // namespace softhfi::tpacf::python
