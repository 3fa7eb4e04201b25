#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/base/error.hpp"
#include "prov/base/io_list.hpp"
#include "prov/base/log.hpp"

#include <algorithm>
#include <atomic>
#include <memory>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

namespace softhfi::ofi {

// The base of every object that the application holds by a fid. It lives from its open call until
// fi_close().
class Object {
public:
    Object() noexcept = default;
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;
    virtual ~Object() = default;

    // These throw an Error to fail.
    virtual void close() {} // the last chance to refuse
    virtual void bind(fid & /*other*/, uint64_t /*flags*/) { refuse(); }
    virtual void control(int /*command*/, void * /*argument*/) { refuse(); }
    virtual void open_ops(const char * /*name*/, uint64_t /*flags*/, void ** /*ops*/) { refuse(); }

    [[noreturn]] static void refuse() { throw Error(FI_ENOSYS, ""); }
    // Whether this is a child of fork() and the object is its parent's.
    [[nodiscard]] bool inherited() const noexcept { return generation_ != fork_generation(); }

    std::atomic<unsigned> holders{0}; // it cannot be closed while there are any

private:
    unsigned generation_ = fork_generation();
};

extern fi_ops object_ops;

// The application holds &fid. `self` lies just before it, so owner() finds the object from any kind
// of fid.
template <class Fid> struct Handle {
    Handle(Object &owner, size_t fid_class, void *context) noexcept : self(&owner) {
        fid.fid = {fid_class, context, &object_ops};
    }

    Object *self;
    Fid fid{};
};

template <class T> T &owner(const void *fid) noexcept {
    return static_cast<T &>(**(static_cast<Object *const *>(fid) - 1));
}

// The T behind a fid that the application passed as an argument, or null if it is anything else.
template <class T> T *as(const fid *other) noexcept {
    return other != nullptr && other->ops == &object_ops ? dynamic_cast<T *>(&owner<Object>(other))
                                                         : nullptr;
}

// A reference that makes fi_close() of its object fail with -FI_EBUSY.
template <class T> class Held {
public:
    Held() noexcept = default;
    explicit Held(T &object) noexcept : object_(&object) { ++object.holders; }
    Held(const Held &other) noexcept : object_(other.object_) {
        if (object_ != nullptr)
            ++object_->holders;
    }
    Held &operator=(Held other) noexcept {
        std::swap(object_, other.object_);
        return *this;
    }
    ~Held() {
        if (object_ != nullptr)
            --object_->holders;
    }

    [[nodiscard]] T *get() const noexcept { return object_; }
    T &operator*() const noexcept { return *object_; }
    T *operator->() const noexcept { return object_; }
    explicit operator bool() const noexcept { return object_ != nullptr; }

private:
    T *object_ = nullptr;
};

inline void require(bool condition, int code, const char *otherwise) {
    if (!condition) [[unlikely]]
        throw Error(code, otherwise);
}

// The one place where exceptions become error numbers.
int current_error() noexcept;

// Runs a step that returns nothing or a status.
template <class Step> auto guarded(Step &&step) noexcept {
    using Result = std::conditional_t<std::is_void_v<decltype(step())>, int, decltype(step())>;
    try {
        if constexpr (std::is_void_v<decltype(step())>)
            return step(), Result{};
        else
            return step();
    } catch (...) {
        return static_cast<Result>(current_error());
    }
}

// Makes a T, and gives the application its fid.
template <class T, class Fid, class... Arguments>
int open(Fid **out, Arguments &&...arguments) noexcept {
    return guarded([&] {
        require(out != nullptr, FI_EINVAL, "there is no place for the new object");
        *out = &(new T(std::forward<Arguments>(arguments)...))->handle.fid;
    });
}

// Fills an unused slot of an ops table, since libfabric calls through the slots unchecked.
template <class Result, class... Arguments> Result unsupported(Arguments... /*ignored*/) {
    return -FI_ENOSYS;
}

// For fi_getopt.
inline void give_size(size_t size, void *value, size_t *room) {
    require(room != nullptr && std::exchange(*room, sizeof size) >= sizeof size && value != nullptr,
            FI_ETOOSMALL, "");
    std::memcpy(value, &size, sizeof size);
}

// As snprintf, for fi_cq_strerror and its like.
const char *give_text(const char *text, char *buffer, size_t size) noexcept;

} // namespace softhfi::ofi
