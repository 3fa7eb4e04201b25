#pragma once

#include "prov/wire/local_socket.hpp"

// The socket of a served fabric model. Its name is abstract, so it leaves no file behind, and each
// user has names of their own. All of these throw on failure.
namespace softhfi::wire {

Descriptor listen_as_fabric(const std::string &name);
Descriptor accept_from_own_user(const Descriptor &listener); // empty if no such caller waits
Descriptor connect_to_fabric(const std::string &name);

// The value of the model's Answer. If that is a refusal, this throws with its text.
uint32_t await_fabric_answer(const Descriptor &socket, Descriptor *attached = nullptr);
std::vector<uint16_t> await_pkeys(const Descriptor &socket);
std::string await_fabric_text(const Descriptor &socket, size_t size);

} // namespace softhfi::wire
