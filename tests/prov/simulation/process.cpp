#include "tests/prov/simulation/process.hpp"

#include "prov/ofi/fabric.hpp"
#include "prov/ofi/info.hpp"

#include <fcntl.h>
#include <rdma/fi_domain.h>
#include <unistd.h>

namespace softhfi::test {
namespace {

SimulatedProcess *current = nullptr;
std::array<const SimulatedProcess *, 1024> socket_owners; // by descriptor, of its latest socket

int note_owner(int fd) {
    if (fd >= 0)
        socket_owners.at(fd) = current;
    return fd;
}

void must(int result, const char *call) {
    if (result != 0)
        throw std::logic_error(std::string(call) + ": " + fi_strerror(-result));
}

template <class Fid> void destroy(Fid *object) {
    if (object != nullptr)
        delete &ofi::owner<ofi::Object>(object);
}

} // namespace

class SimulatedProcess::Port final : public ofi::Reservation {
public:
    Port(World &world, Address address, const Parameters &parameters)
        : world_(world), address_(address), parameters_(parameters) {}

    [[nodiscard]] Address address() const noexcept override { return address_; }

    // Other simulations may be running on this machine, so the realm has our pid.
    ofi::Wires open_wires(uint32_t /*traffic_class*/, Counters & /*counters*/) override {
        ofi::Wires wires{.packet_wire = world_.network.attach(address_)};
        if (parameters_.uses_shm()) {
            wires.shm.realm = "softhfi-simulation/" + std::to_string(getpid()) + '/' +
                              address_.host.chars().data();
            wires.shm.listener = wire::listen_locally(wire::socket_name(wires.shm.realm, address_));
        }
        return wires;
    }

private:
    World &world_;
    Address address_;
    const Parameters &parameters_;
};

SimulatedProcess::Running::Running(SimulatedProcess *process) noexcept : before_(current) {
    switch_to(process);
}

SimulatedProcess::Running::~Running() {
    switch_to(before_);
}

void SimulatedProcess::switch_to(SimulatedProcess *process) noexcept {
    if (current != nullptr)
        std::swap(shortage, current->own_shortage);
    current = process;
    if (current != nullptr)
        std::swap(shortage, current->own_shortage);
}

SimulatedProcess::SimulatedProcess(World &world, Address at, const Parameters &parameters,
                                   uint64_t seed, MutableBytes region)
    : address(at), world_(world), random_(seed) {
    const Running running(this);
    const ofi::Info info = ofi::duplicate(nullptr);
    info->caps = FI_TAGGED | FI_DIRECTED_RECV | FI_RMA;
    info->ep_attr->type = FI_EP_RDM;
    info->domain_attr->threading = FI_THREAD_SAFE;
    info->fabric_attr->api_version = FI_VERSION(1, 17);
    fi_av_attr table{.type = FI_AV_TABLE};
    fi_cq_attr queue{.format = FI_CQ_FORMAT_TAGGED};
    must(ofi::open<ofi::Fabric>(&fabric_, *info->fabric_attr, static_cast<Host &>(*this),
                                parameters, nullptr),
         "fi_fabric");
    must(fi_domain(fabric_, info.get(), &domain_, nullptr), "fi_domain");
    must(fi_av_open(domain_, &table, &av_, nullptr), "fi_av_open");
    must(fi_cq_open(domain_, &queue, &cq, nullptr), "fi_cq_open");
    must(fi_mr_reg(domain_, region.data(), region.size(), FI_REMOTE_WRITE, 0, region_key, 0, &mr_,
                   nullptr),
         "fi_mr_reg");
    must(fi_endpoint(domain_, info.get(), &ep, nullptr), "fi_endpoint");
    must(fi_ep_bind(ep, &av_->fid, 0), "fi_ep_bind");
    must(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    must(fi_enable(ep), "fi_enable");
}

// The run is over, so the objects go without the waits of fi_close.
SimulatedProcess::~SimulatedProcess() {
    destroy(ep);
    destroy(mr_);
    destroy(cq);
    destroy(av_);
    destroy(domain_);
    destroy(fabric_);
    std::ranges::replace(socket_owners, this, nullptr);
}

void SimulatedProcess::add_peer(Address peer) {
    const SocketAddress name = peer.socket_address();
    must(fi_av_insert(av_, &name, 1, nullptr, 0, nullptr) == 1 ? 0 : -FI_EINVAL, "fi_av_insert");
}

int SimulatedProcess::close() {
    const int result = call([&] { return fi_close(&ep->fid); });
    if (result == 0)
        ep = nullptr;
    return result;
}

// The descriptors keep their numbers, since their owners will close them in the end.
void SimulatedProcess::kill() {
    world_.network.detach(address);
    const Descriptor nothing(open("/dev/null", O_RDONLY | O_CLOEXEC));
    for (int fd = 0; fd < std::ssize(socket_owners); ++fd) {
        int type = 0;
        socklen_t size = sizeof type;
        if (socket_owners.at(fd) == this && getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0)
            dup2(nothing.get(), fd);
    }
}

void SimulatedProcess::wait_until(Time time) noexcept {
    const Running test(nullptr);
    do
        world_.tick();
    while (now() < time);
}

std::unique_ptr<Waker> SimulatedProcess::serve(Gate &gate) {
    gate_ = &gate;
    return std::make_unique<Waker>();
}

std::shared_ptr<const Topology> SimulatedProcess::topology() {
    static const auto machine = std::make_shared<const Topology>();
    return machine;
}

std::unique_ptr<ofi::Reservation> SimulatedProcess::reserve(Address /*wanted*/, int /*family*/,
                                                            const Parameters &parameters) {
    return std::make_unique<Port>(world_, address, parameters);
}

} // namespace softhfi::test

// NOLINTBEGIN: the linker's --wrap chooses these names.
extern "C" int __real_socket(int domain, int type, int protocol);
extern "C" int __real_accept4(int listener, sockaddr *address, socklen_t *size, int flags);

extern "C" int __wrap_socket(int domain, int type, int protocol) {
    return softhfi::test::note_owner(__real_socket(domain, type, protocol));
}

extern "C" int __wrap_accept4(int listener, sockaddr *address, socklen_t *size, int flags) {
    return softhfi::test::note_owner(__real_accept4(listener, address, size, flags));
}
// NOLINTEND
