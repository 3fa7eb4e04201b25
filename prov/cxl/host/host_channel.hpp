// What a region's home and a host that has attached it say to each other. This is not CXL: the
// hosts map the same memory, and are coherent with each other as the sockets of one machine are.
//
//   attached host                       home
//   connects to the handle's socket --> checks the user
//                                   <-- welcome, with the memory and the snoop filter
//   join ----------------------------->
//                                   <-- expose, for all that devices have now; answer
//
//                                   <-- expose, before a device gets a page
//   guards the page; confirm ---------> serves the device, once all hosts have confirmed
//
//   fault ----------------------------> snoops the page
//                                   <-- restore, to all hosts; resume
//   resumed --------------------------> serves devices again, a moment later
//
//                                   <-- restore, for what a job has left; fence
//   confirm --------------------------> reports the job's end, once all hosts have confirmed
//
// The socket loses and repeats nothing, and neither end ever blocks on it. When an attached host
// goes, its holds end and its jobs are cancelled. When the home goes, each attached host reads in
// the snoop filter which lines may be stale, and poisons them.
#pragma once

#include "prov/base/descriptor.hpp"
#include "prov/cxl/host/home_agent.hpp"

#include <deque>
#include <string>

namespace softhfi::cxl {

struct HostMessage {
    static constexpr uint64_t current_version = 0x0001'5453'4F48'4648; // "HFHOST", 1
    static constexpr size_t most_text = 8192;

    enum class Kind : uint8_t {
        // Calls to the home, which sends an answer with the same `id`.
        join,     // `flag`: the host handles the kernel's faults
        acquire,  // the answer's `flag`: what is held has poison
        poisoned, // the answer's text has some of the poisoned lines from `lines.first` on
        clear_poison,
        count,     // `value` is the port, unless `flag` asks for all
        port_time, // `value` is the port
        join_jobs, // likewise; the host calls it `queue`; the answer's `value` is the device's pid
        submit,    // the text is the record of the job `value`
        // To the home, with no answer.
        release,
        fault,   // at the offset `value`; `flag`: the page is unmapped
        resumed, // likewise
        confirm, // the ticket `value`
        cancel,
        leave_jobs,
        // To an attached host.
        welcome, // `id` is the version, `value` the region's size; `flag`: it is explicit
        answer,  // the text of an `error` is its reason
        expose,  // `value` is the ticket
        restore,
        fence,    // asks only that the ticket `value` be confirmed
        online,   // these pages have no poison any more; `value` is the ticket
        resume,   // as a fault; `error`: the page has poison
        job_done, // `flag`: the text begins with the job's time, and not with its reason
        lines_lost,
    };

    Kind kind{};
    Access access = Access::none;
    uint8_t flag = 0;
    uint8_t reserved = 0;
    int32_t error = 0;
    uint64_t id = 0;
    uint64_t queue = 0;
    uint64_t value = 0;
    Lines lines;
};
static_assert(sizeof(HostMessage) == 48);

// A region's handle is the name of its home's socket.
constexpr std::string_view handle_prefix = "softhfi-region-1-";
constexpr size_t handle_length = handle_prefix.size() + 16;

// One end of the socket. It keeps itself in an epoll set.
class HostChannel {
public:
    HostChannel(Descriptor socket, int events, uint64_t tag);
    HostChannel(const HostChannel &) = delete;
    HostChannel &operator=(const HostChannel &) = delete;
    ~HostChannel();

    // What the socket has no room for is kept for later.
    void send(const HostMessage &message, std::string_view text = {});

    // Sends what was kept, and passes on some of what has come. False once the other end has gone.
    bool exchange(auto &&take) {
        flush();
        HostMessage message;
        std::string_view text;
        for (unsigned count = 0; count < batch && receive(message, text); ++count)
            take(message, text);
        return !closed_;
    }

private:
    static constexpr unsigned batch = 64;

    void flush();
    bool receive(HostMessage &message, std::string_view &text);
    int watch(int operation) noexcept;

    Descriptor socket_;
    int events_;
    uint64_t tag_;
    std::deque<std::string> unsent_;
    std::array<char, sizeof(HostMessage) + HostMessage::most_text> received_{};
    bool closed_ = false;
};

} // namespace softhfi::cxl
