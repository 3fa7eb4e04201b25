// Two kernels that compute nothing, for trying and timing an accelerator.
#include "prov/base/error.hpp"
#include "util/accel/registry.hpp"

namespace softhfi::accel {
namespace {

class EmptyKernel final : public Kernel {
public:
    void run(Job & /*job*/) override {}
};

// Copies buffer 0 to buffer 1, which is as long and does not overlap it.
class CopyKernel final : public Kernel {
public:
    void run(Job &job) override {
        const size_t size = job.buffer_size(0);
        if (job.buffer_count() != 2 || job.buffer_size(1) != size)
            throw Error(EINVAL, "copy takes two buffers of one length");
        for (size_t done = 0; done < size && !job.cancelled(); done += block_.size()) {
            const auto part = std::span(block_).first(std::min(block_.size(), size - done));
            job.read(0, done, part);
            job.write(1, done, part);
        }
    }

private:
    std::vector<std::byte> block_ = std::vector<std::byte>(size_t{256} << 10);
};

const Registration empty_kernel({"empty", make_kernel<EmptyKernel>, nullptr});
const Registration copy_kernel({"copy", make_kernel<CopyKernel>, nullptr});

} // namespace
} // namespace softhfi::accel
