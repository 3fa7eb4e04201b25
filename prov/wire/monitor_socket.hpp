#pragma once

#include "prov/wire/local_socket.hpp"

#include <functional>
#include <vector>

// How `softhfi top` and `softhfi info` ask a domain what it is doing. Connecting is the whole
// request. The answer is one message with a memfd of JSON, so a domain never waits for a monitor.
namespace softhfi::wire {

constexpr int report_version = 1;

// The domain's side. It answers only its own user, and calls `report` at most once.
Descriptor listen_for_report_requests();
void answer_report_requests(const Descriptor &listener, const std::function<std::string()> &report);

// The names of this user's listeners in this network namespace.
std::vector<std::string> find_monitors();
// The pid that a name contains, in its process's own PID namespace.
pid_t pid_in_name(const std::string &name);
// Call this once the connection is readable. It returns nothing if the domain has closed, or could
// not answer.
std::optional<std::string> read_report(const Descriptor &socket);

} // namespace softhfi::wire
