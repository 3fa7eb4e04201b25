#pragma once

#include "prov/base/mapping.hpp"
#include "util/fabric/model/gateway.hpp"

#include <list>

namespace softhfi::fabric {

// Serves a model to real processes: see packet/fabric_messages.hpp.
//
// While an endpoint is attached, the model's time is the wall clock's divided by the plan's
// slowdown. If the model cannot keep up, its time runs slower still, and never jumps. With no
// endpoint attached, it stands still.
class Server {
public:
    Server(Model &model, Descriptor listener);
    Server(const Server &) = delete;
    Server &operator=(const Server &) = delete;
    ~Server();

    // Serves until it gets the command `stop`, or `until` becomes readable.
    void run(const Descriptor &until);

private:
    class Connection;
    using WallClock = std::chrono::steady_clock;

    [[nodiscard]] std::optional<WallClock::duration> time_to_sleep() const;
    packet::FabricClock &clock() noexcept {
        return *reinterpret_cast<packet::FabricClock *>(clock_.data());
    }
    void advance();
    void accept();
    void read(Connection &connection);
    void open(Connection &connection, Bytes message);
    void attach(Connection &connection, Bytes message);
    NodeId place(uint32_t rank);
    std::string execute(const std::vector<std::string> &words);

    Model &model_;
    Gateway gateway_;
    Descriptor listener_;
    Descriptor clock_memory_;
    Mapping clock_;
    WallClock::time_point advanced_ = WallClock::now();
    std::list<Connection> connections_;
    std::vector<std::vector<NodeId>> hosts_; // for jobs, each with its HFIs
    uint32_t unranked_ = 0;
    bool script_started_ = false;
    bool accepting_ = true;
    bool stopping_ = false;
    std::vector<std::byte> buffer_;
};

// Sends a command to the fabric that is served under `name`, and returns its answer.
std::string ask_fabric(const std::string &name, const std::vector<std::string> &words);

} // namespace softhfi::fabric
