#pragma once

#include "tests/prov/simulation/application.hpp"

// The rule of the simulation: each receiver has a prefix of what was sent, and whoever is owed more
// got an error. Each function throws if its part is broken between one sender and one receiver.
namespace softhfi::test {

// Messages are intact and in order, and none follows a lost one unless both sides had an error.
void check_order(const Application &sender, const Application &receiver);

// True if the receiver has every send that succeeded, and the last write.
bool has_everything(const Application &sender, const Application &receiver);

// For a receiver that still runs, once nothing more will happen. If `undisturbed`, nothing has
// happened that may end their connection, so nothing may be missing.
void check_receiver(const Application &sender, const Application &receiver, bool undisturbed);

// For the same receiver, once the sender has closed.
void check_sender(const Application &sender, const Application &receiver);

} // namespace softhfi::test
