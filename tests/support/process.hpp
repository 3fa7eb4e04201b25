#pragma once

#include "tests/support/domain.hpp"
#include "tests/support/wait.hpp"

#include <deque>
#include <type_traits>

namespace softhfi::test {

// One end of a socket between a test and a process that it forked. Reading keeps the queues moving.
class Link {
public:
    explicit Link(int socket = -1) : socket_(socket) {}
    Link(const Link &) = delete;
    Link &operator=(const Link &) = delete;
    ~Link();

    template <class Value> void put(const Value &value) const {
        static_assert(std::is_trivially_copyable_v<Value>);
        write(&value, sizeof value);
    }
    template <class Value> [[nodiscard]] Value get(Where where = Where()) const {
        wait_until([&] { return has_news(); }, "word from another process", where);
        return get_asleep<Value>(where);
    }
    // Waits, for as long as it takes, without a call to libfabric: as a rank does that computes.
    template <class Value> [[nodiscard]] Value get_asleep(Where where = Where()) const {
        Value value{};
        read(&value, sizeof value, where);
        return value;
    }

    // Gives our endpoint's name for theirs.
    [[nodiscard]] Name exchange(const Name &ours, Where where = Where()) const;

    void notify() const { put('!'); }
    void await(Where where = Where()) const { static_cast<void>(get<char>(where)); }
    void await_asleep(Where where = Where()) const { static_cast<void>(get_asleep<char>(where)); }
    // Whether the other side has said something, or has ended.
    [[nodiscard]] bool has_news(int timeout_ms = 0) const;

protected:
    void attach(int socket) { socket_ = socket; }

private:
    void write(const void *bytes, size_t size) const;
    void read(void *bytes, size_t size, Where where) const;

    int socket_;
};

// A forked process that runs `body(Link &parent)`. Its failure fails the parent's next wait, and
// it is killed when this object or the parent ends.
class Process final : public Link, private Polled {
public:
    template <std::invocable<Link &> Body> explicit Process(const Body &body) {
        if (const int socket = fork_child(); socket >= 0) {
            Link parent(socket);
            run_child([&] { body(parent); });
        }
    }
    ~Process() override;

    [[nodiscard]] pid_t pid() const { return pid_; }

    // Waits for the body to end, and passes on its failure or skip.
    void join(Where where = Where(), int limit_ms = patience_ms);
    // Waits for the end, and gives the status as waitpid does.
    int wait(Where where = Where(), int limit_ms = patience_ms);

    // These return once the signal has had its effect.
    void kill();
    void stop() const;
    void resume() const;

private:
    struct Report;

    int fork_child(); // gives the child its socket, and the parent -1
    [[noreturn]] void run_child(Callback<void> body);
    bool poll() override;

    Report *report_ = nullptr; // shared with the child
    pid_t pid_ = -1;
    int status_ = -1; // until it is reaped
};

using Processes = std::deque<Process>;

// Runs `body` in a process of its own, for what cannot be undone.
void in_a_child(Callback<void> body, Where where = Where(), int limit_ms = patience_ms);

// Ask again after a change of user, which makes the kernel forget.
void die_with_parent();

// Calls exit(), and so the destructors of libfabric and the provider.
[[noreturn]] void exit_normally();

// For a process that has nothing left to do but be killed.
[[noreturn]] void sleep_forever();

} // namespace softhfi::test
