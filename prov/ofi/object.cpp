#include "prov/ofi/object.hpp"

#include <cstdio>

namespace softhfi::ofi {
namespace {

int close_object(fid *self) noexcept {
    auto &object = owner<Object>(self);
    if (object.inherited())
        return 0; // the parent goes on using it
    return guarded([&] {
        require(object.holders == 0, FI_EBUSY, "an object cannot be closed while others use it");
        object.close();
        delete &object;
    });
}

int bind_object(fid *self, fid *other, uint64_t flags) noexcept {
    return guarded([&] {
        require(other != nullptr, FI_EINVAL, "there is nothing to bind");
        owner<Object>(self).bind(*other, flags);
    });
}

int control_object(fid *self, int command, void *argument) noexcept {
    return guarded([&] { owner<Object>(self).control(command, argument); });
}

int open_object_ops(fid *self, const char *name, uint64_t flags, void **ops,
                    void * /*context*/) noexcept {
    return guarded([&] { owner<Object>(self).open_ops(name, flags, ops); });
}

} // namespace

constinit fi_ops object_ops{.size = sizeof(fi_ops),
                            .close = close_object,
                            .bind = bind_object,
                            .control = control_object,
                            .ops_open = open_object_ops,
                            .tostr = nullptr,
                            .ops_set = unsupported};

int current_error() noexcept {
    try {
        throw;
    } catch (const Error &error) {
        if (*error.what() != '\0')
            warn("%s", error.what());
        return -error.code();
    } catch (const std::bad_alloc &) {
        return -FI_ENOMEM;
    } catch (...) {
        return -FI_EOTHER;
    }
}

const char *give_text(const char *text, char *buffer, size_t size) noexcept {
    if (buffer == nullptr || size == 0)
        return text;
    (void)std::snprintf(buffer, size, "%s", text);
    return buffer;
}

} // namespace softhfi::ofi
