#pragma once

#include "prov/clients/verbs/device.hpp"
#include "prov/clients/verbs/event_queue.hpp"

namespace softhfi::verbs {

// What ibv_open_device() gives. It owns the objects that are made from it, and their events.
class Context final : public verbs_context {
public:
    static ibv_device &listed_device() noexcept;
    static bool owns(const ibv_context *handle) noexcept {
        return handle->device == &listed_device();
    }
    static Context &of(ibv_context *handle) noexcept {
        return *static_cast<Context *>(reinterpret_cast<verbs_context *>(
            reinterpret_cast<char *>(handle) - offsetof(verbs_context, context)));
    }

    Context();
    Context(const Context &) = delete;
    Context &operator=(const Context &) = delete;
    ~Context(); // It takes the device's lock, and destroys whatever the program has left.

    [[nodiscard]] Device &device() const noexcept { return *device_; }

    template <class T> T *make(auto &&...arguments) {
        require(objects_.size() < limits::objects, ENOMEM, "the context has too many objects");
        auto object = std::make_unique<T>(std::forward<decltype(arguments)>(arguments)...);
        T *const made = object.get();
        made->serial = ++objects_made_;
        objects_.emplace(made->serial, std::move(object));
        return made;
    }
    void destroy(Object &object);

    void raise(Object &about, const ibv_async_event &event);
    void discard_events(const Object &about);
    std::optional<ibv_async_event> take_event();
    [[nodiscard]] bool await_event() const { return events_.wait(); } // without the lock

private:
    struct Event {
        Object *about;
        ibv_async_event event;
    };

    std::shared_ptr<Device> device_;
    EventQueue<Event> events_;
    std::map<uint64_t, std::unique_ptr<Object>> objects_;
    uint64_t objects_made_ = 0;
};

// Runs a verb under the device's lock. A step that returns nothing gives 0 or an errno value, and
// one that returns a pointer gives null on failure. Either failure sets errno.
auto verb(ibv_context *handle, auto &&step, const MpiCall &call = other_verb) {
    Context &context = Context::of(handle);
    using Result = decltype(step(context));
    const Uncancellable uncancellable;
    try {
        require(!context.device().belongs_to_parent(), EIO,
                "a child cannot use its parent's verbs");
        const TimedCall timed(context.device().modelled_clock, call);
        const std::lock_guard held(context.device().lock);
        if constexpr (std::is_void_v<Result>) {
            step(context);
            return 0;
        } else {
            return step(context);
        }
    } catch (const std::exception &failure) {
        const int code = errno_of(failure);
        if constexpr (std::is_void_v<Result>)
            return code;
        else
            return Result{};
    }
}

} // namespace softhfi::verbs
