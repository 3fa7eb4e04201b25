#pragma once

#include "util/fabric/driver/driver.hpp"

namespace softhfi::fabric {

// Serves a model to real processes and to operators: see packet/fabric_messages.hpp.
class Server {
public:
    // A process that cannot join is told why, and so is `refused`.
    Server(Model &model, Descriptor listener, Driver &driver,
           std::function<void(const std::string &)> refused = {});

    // Serves until it gets the command `stop`, until `until` is readable, or until `done` holds,
    // which it asks at least every `interval`.
    void run(const Descriptor &until, const std::function<bool()> &done = {},
             Driver::Delay interval = std::nullopt);

private:
    struct Client : Connection {
        using Connection::Connection;

        Process *process = nullptr;
        bool closing = false; // once its answer has gone
    };

    void watch(const Descriptor &descriptor, int operation, void *name) const;
    void accept();
    bool serve(Client &client);
    void open(Client &client, Bytes message);
    void remove(Client &client);
    std::string execute(const std::vector<std::string> &words);

    Model &model_;
    Driver &driver_;
    std::function<void(const std::string &)> refused_;
    Descriptor events_;
    Descriptor listener_;
    std::list<Client> clients_;
    bool accepting_ = true;
    bool stopping_ = false;
    std::vector<std::byte> buffer_;
};

// Sends a command to the fabric that is served under `name`, and returns its answer.
std::string ask_fabric(const std::string &name, const std::vector<std::string> &words);

} // namespace softhfi::fabric
