// usage: memcheck send|receive PIPE
// Moves large messages into fresh memory, and branches on every byte. The receiver is meant to run
// under valgrind. It gives the sender its name through the named pipe.

#include "tests/support/endpoint.hpp"

#include <algorithm>
#include <fstream>
#include <memory>

namespace softhfi::test {
namespace {

constexpr size_t message_bytes = 4 * mib;
constexpr int message_count = 4;

Name read_name(const char *pipe) {
    Name name;
    std::ifstream(pipe).read(reinterpret_cast<char *>(&name), sizeof name);
    return name;
}

void write_name(const char *pipe, const Name &name) {
    std::ofstream(pipe).write(reinterpret_cast<const char *>(&name), sizeof name);
}

void receive_all(const Endpoint &self) {
    const Bytes expected = Message{.size = message_bytes}.payload();
    for (int count = 0; count < message_count; ++count) {
        const auto room = std::make_unique_for_overwrite<std::array<uint8_t, message_bytes>>();
        Operation &received = self.queue().new_operation();
        ok(fi_trecv(self.ep(), room->data(), room->size(), nullptr, FI_ADDR_UNSPEC, 0, 0,
                    &received));
        received.succeeds();
        require(std::ranges::equal(*room, expected), "the bytes are right");
    }
}

} // namespace
} // namespace softhfi::test

int main(int argc, char **argv) {
    using namespace softhfi::test;
    require_eq(argc, 3);
    const Endpoint self;
    if (std::string_view(argv[1]) == "receive") {
        write_name(argv[2], self);
        receive_all(self);
        return 0;
    }
    const Name receiver = read_name(argv[2]);
    for (int count = 0; count < message_count; ++count)
        self.deliver(receiver, {.size = message_bytes});
    return 0;
}
