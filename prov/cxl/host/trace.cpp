#include "prov/cxl/host/trace.hpp"

#include "prov/base/error.hpp"
#include "prov/cxl/host/snoop_filter.hpp"

#include <cinttypes>
#include <cstdio>
#include <fcntl.h>

namespace softhfi::cxl {

Trace::Trace(int fd, Format format, const Clock &clock)
    : writer_(Descriptor(checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "the trace's descriptor"))),
      format_(format), clock_(clock), start_(clock.now()) {
    for (unsigned port = 0; port < max_ports; ++port)
        taps_.emplace_back(*this, port);
    if (format == Format::text)
        unwritten_ = "# softhfi cxl trace, version 1: ns port channel message id [details]\n";
}

void Trace::record(unsigned port, Direction direction, Message message) {
    const bool json = format_ == Format::json;
    const Channel channel = message.channel();
    std::array<char, 192> text{};
    (void)std::snprintf(text.data(), text.size(),
                        json ? R"({"version":1,"ns":%)" PRId64
                               R"(,"port":%u,"channel":"%s","message":"%s","id":%u)"
                             : "%" PRId64 " %u %s %s %u",
                        (clock_.now() - start_).count(), port, channel_name(direction, channel),
                        message_name(direction, message).c_str(), message.id());
    unwritten_ += text.data();

    const auto detail = [&](const std::string &name, uint64_t value) {
        unwritten_ += (json ? ",\"" + name + "\":" : " " + name + "=") + std::to_string(value);
    };
    if (packed_sizes(direction)[static_cast<size_t>(channel)] == addressed_size)
        detail("offset", message.line % device_memory_line * line_bytes);
    if (direction == Direction::h2d && channel == Channel::response) {
        const auto response = message.opcode<Response>();
        if (response != Response::go && response != Response::ext_cmp &&
            response != Response::go_write_pull_drop)
            detail("uqid", message.extra());
    } else {
        for (const auto &[flag, name] : {std::pair{Message::bogus, "bogus"},
                                         {Message::poison, "poison"},
                                         {Message::partial, "partial"}})
            if (message.has(flag))
                detail(name, 1);
    }
    unwritten_ += json ? "}\n" : "\n";
    if (unwritten_.size() > 65536)
        flush();
}

void Trace::finish() {
    flush();
    if (const int error = writer_.finish())
        throw Error(error, "the trace is incomplete: " + describe_errno(error));
}

} // namespace softhfi::cxl
