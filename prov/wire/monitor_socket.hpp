#pragma once

#include "prov/wire/local_socket.hpp"

#include <functional>
#include <vector>

// How `softhfi top` and `softhfi info` ask a domain what it is doing. To connect is to ask, and the
// answer is one message with a memfd of JSON. So a domain never waits for whoever asks.
namespace softhfi::wire {

constexpr int report_version = 1;

// The domain's side. It answers only its own user, and calls `report` at most once.
Descriptor listen_for_report_requests();
void answer_report_requests(const Descriptor &listener, const std::function<std::string()> &report);

// The names of this user's listeners in this network namespace.
std::vector<std::string> find_monitors();
// The pid that a name claims, in its process's own PID namespace.
pid_t pid_in_name(const std::string &name);
// Once a connection is readable. Nothing if the domain has closed, or could not answer.
std::optional<std::string> read_report(const Descriptor &socket);

} // namespace softhfi::wire
