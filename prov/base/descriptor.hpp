#pragma once

#include <utility>

namespace softhfi {

// Owns a file descriptor. A child of fork() does not keep it: a socket that lived on in a child
// would hide its parent's death from the peers, and hold its name.
class Descriptor {
public:
    Descriptor() noexcept = default;
    explicit Descriptor(int fd); // a negative number gives an empty one
    Descriptor(Descriptor &&other) noexcept { swap(other); }
    Descriptor &operator=(Descriptor other) noexcept {
        swap(other);
        return *this;
    }
    ~Descriptor();

    [[nodiscard]] int get() const noexcept { return fd_; }
    explicit operator bool() const noexcept { return fd_ >= 0; }

private:
    void swap(Descriptor &other) noexcept {
        std::swap(fd_, other.fd_);
        std::swap(generation_, other.generation_);
    }

    int fd_ = -1;
    unsigned generation_ = 0;
};

// How many forks lie between this process and the one that first made a Descriptor.
unsigned fork_generation() noexcept;

} // namespace softhfi
