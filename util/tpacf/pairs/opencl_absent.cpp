#include "util/tpacf/pairs/opencl_engine.hpp"

#include <stdexcept>

#ifndef HAVE_OPENCL
namespace softhfi::pairs {

std::vector<std::string> OpenClEngine::devices() {
    return {};
}

std::unique_ptr<OpenClEngine> OpenClEngine::open(size_t /*device*/) {
    throw std::runtime_error("SoftHFI was built without OpenCL");
}

std::unique_ptr<OpenClSpaceEngine> OpenClSpaceEngine::open(size_t /*device*/) {
    throw std::runtime_error("SoftHFI was built without OpenCL");
}

} // namespace softhfi::pairs
#endif
