#include "prov/base/error.hpp"
#include "prov/wire/verbs/verbs.hpp"

namespace softhfi::wire {
namespace {

[[noreturn]] void refuse_verbs() {
    throw Error(ENOSYS, "this SoftHFI was built without libibverbs, so it has no verbs wire");
}

} // namespace

std::unique_ptr<PacketWire> open_verbs_wire(const BoundPort & /*port*/,
                                            const VerbsChoice & /*choice*/,
                                            Counters & /*counters*/) {
    refuse_verbs();
}

std::string describe_verbs_port(const VerbsChoice & /*choice*/, uint32_t /*host*/) {
    refuse_verbs();
}

} // namespace softhfi::wire
