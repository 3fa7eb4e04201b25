#pragma once

#include <cstdint>
#include <pthread.h>
#include <utility>

namespace softhfi::verbs {

// Anything that a context owns. Each kind also derives from the structure that the program sees.
class Object {
public:
    Object() = default;
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;
    virtual ~Object() = default;

    uint64_t serial = 0;       // in the order of making
    unsigned users = 0;        // objects that need this one
    uint32_t events_given = 0; // asynchronous ones, which the program must acknowledge
};

// Keeps an object from being destroyed.
template <class T> class Use {
public:
    explicit Use(T *object) noexcept : object_(object) {
        if (object != nullptr)
            ++object->users;
    }
    Use(const Use &) = delete;
    Use &operator=(const Use &) = delete;
    ~Use() {
        if (object_ != nullptr)
            --object_->users;
    }

    explicit operator bool() const noexcept { return object_ != nullptr; }
    T &operator*() const noexcept { return *object_; }
    T *operator->() const noexcept { return object_; }

private:
    T *object_;
};

// libibverbs' own calls acknowledge events, in counts that the public structures have. Those
// structures start as zeros, which is what their mutex and condition need.
inline void await_acknowledgements(auto &object, const uint32_t &acknowledged, uint32_t given) {
    pthread_mutex_lock(&object.mutex);
    while (static_cast<int32_t>(given - acknowledged) > 0)
        pthread_cond_wait(&object.cond, &object.mutex);
    pthread_mutex_unlock(&object.mutex);
}

} // namespace softhfi::verbs
