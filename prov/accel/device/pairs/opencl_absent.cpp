#include "accel/device/pairs/opencl_engine.hpp"

#include "base/error.hpp"

#ifndef HAVE_OPENCL
namespace softhfi::pairs {

std::vector<std::string> OpenClEngine::devices() {
    return {};
}

std::unique_ptr<OpenClEngine> OpenClEngine::open(size_t /*device*/) {
    throw Error(ENODEV, "SoftHFI was built without OpenCL");
}

} // namespace softhfi::pairs
#endif
