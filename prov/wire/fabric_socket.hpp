#pragma once

#include "prov/wire/local_socket.hpp"

// The socket of a served fabric model. Its name is abstract, so it leaves no file behind, and each
// user has names of their own. All of these throw on failure.
namespace softhfi::wire {

Descriptor listen_as_fabric(const std::string &name);
Descriptor accept_from_own_user(const Descriptor &listener); // empty if no such caller waits
Descriptor connect_to_fabric(const std::string &name);

// The text that follows the model's Answer. If that is a refusal, this throws with it.
std::string await_fabric_answer(const Descriptor &socket);
// Returns the size of the next message.
size_t await_fabric_message(const Descriptor &socket, MutableBytes buffer,
                            std::span<Descriptor> attached = {});

} // namespace softhfi::wire
