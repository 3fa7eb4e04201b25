#pragma once

#include "prov/clients/rdmacm/message.hpp"
#include "prov/clients/verbs/event_queue.hpp"

namespace softhfi::rdmacm {

class Id;

struct Event : rdma_cm_event {
    Id *owner; // It waits for the acknowledgement. For a request, it is the listener.
    decltype(Message::private_data) private_data;
};

struct Channel : rdma_event_channel {
    Channel() : rdma_event_channel{} { fd = events.descriptor(); }

    verbs::EventQueue<Event> events;
};

} // namespace softhfi::rdmacm
