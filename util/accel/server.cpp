#include "util/accel/server.hpp"

#include "prov/base/error.hpp"

#include <algorithm>

namespace softhfi::accel {
namespace {

class DeviceJob final : public Job {
public:
    DeviceJob(softhfi_device &device, const softhfi_device_job &job) noexcept
        : device_(device), job_(job) {}
    virtual ~DeviceJob() = default;

    [[nodiscard]] std::span<const uint64_t> parameters() const noexcept override {
        return {job_.parameters, job_.parameter_count};
    }
    [[nodiscard]] size_t buffer_count() const noexcept override { return job_.buffer_count; }
    [[nodiscard]] size_t buffer_size(size_t buffer) const override {
        if (buffer >= job_.buffer_count)
            throw Error(EINVAL, "the job has no buffer " + std::to_string(buffer));
        return job_.buffers[buffer].length;
    }

    void read(size_t buffer, size_t offset, MutableBytes into) override {
        check(softhfi_device_load(&device_, SOFTHFI_TARGET_STREAMED,
                                  locate(buffer, offset, into.size()), into.data(), into.size()));
    }
    void write(size_t buffer, size_t offset, Bytes from) override {
        check(softhfi_device_store(&device_, SOFTHFI_TARGET_STREAMED,
                                   locate(buffer, offset, from.size()), from.data(), from.size()));
    }

    [[nodiscard]] bool cancelled() const noexcept override {
        return softhfi_device_job_cancelled(&device_, &job_) != 0;
    }

private:
    static void check(int result) {
        if (result != 0)
            throw Error(-result, softhfi_device_last_error());
    }

    [[nodiscard]] uint64_t locate(size_t buffer, size_t offset, size_t length) const {
        const size_t size = buffer_size(buffer);
        if (offset > size || length > size - offset)
            throw Error(EINVAL, "buffer " + std::to_string(buffer) + " of the job is too short");
        return job_.buffers[buffer].offset + offset;
    }

    softhfi_device &device_;
    const softhfi_device_job &job_;
};

// The kernels that have been made so far.
class Kernels {
public:
    Kernels(std::span<const KernelType> types, const Settings &settings)
        : types_(types), settings_(settings), made_(types.size()) {}

    Kernel &named(std::string_view name) {
        const auto type = std::ranges::find(types_, name, &KernelType::name);
        if (type == types_.end())
            throw Error(ENOSYS, "the accelerator has no kernel named \"" + std::string(name) + '"');
        std::unique_ptr<Kernel> &kernel = made_[static_cast<size_t>(type - types_.begin())];
        if (!kernel)
            kernel = type->make(settings_);
        return *kernel;
    }

private:
    std::span<const KernelType> types_;
    const Settings &settings_;
    std::vector<std::unique_ptr<Kernel>> made_;
};

void run_job(softhfi_device &device, const softhfi_device_job &record, Kernels &kernels) noexcept {
    const auto finish = [&](int error, const char *why) {
        softhfi_device_finish_job(&device, &record, error, why);
    };
    try {
        DeviceJob job(device, record);
        kernels.named(record.kernel).run(job);
        if (job.cancelled())
            finish(ECANCELED, "the job was cancelled");
        else
            finish(0, nullptr);
    } catch (const Error &error) {
        finish(error.code() > 0 ? error.code() : EIO, error.what());
    } catch (const std::bad_alloc &) {
        finish(ENOMEM, "the accelerator is out of memory");
    } catch (const std::exception &error) {
        finish(EIO, error.what());
    }
}

} // namespace

std::vector<Offer> offers(std::span<const KernelType> types) {
    std::vector<Offer> found{{{"cpu", "this machine's processors"}}};
    const auto add = [](Offer &offer, const KernelType &type) {
        offer.kernels += (offer.kernels.empty() ? "" : ",") + std::string(type.name);
    };
    for (const KernelType &type : types) {
        if (type.engines == nullptr)
            continue;
        add(found.front(), type);
        for (const Engine &engine : type.engines()) {
            const auto known = std::ranges::find_if(
                found, [&](const Offer &offer) { return offer.engine.name == engine.name; });
            add(known != found.end() ? *known : found.emplace_back(Offer{engine}), type);
        }
    }
    for (Offer &offer : found)
        for (const KernelType &type : types)
            if (type.engines == nullptr)
                add(offer, type);
    return found;
}

std::string full_engine_name(std::span<const KernelType> types, const std::string &name) {
    if (name == "cpu")
        return name;
    std::string known;
    for (const Offer &offer : offers(types)) {
        if (offer.engine.name == name || offer.engine.name.starts_with(name + ':'))
            return offer.engine.name;
        known += (known.empty() ? "" : ", ") + offer.engine.name;
    }
    throw Error(ENODEV, "there is no accelerator \"" + name + "\" here, only " + known);
}

void serve(softhfi_device &device, std::span<const KernelType> types, const Settings &settings) {
    Kernels kernels(types, settings);
    for (const softhfi_device_job *job = nullptr; softhfi_device_next_job(&device, &job, -1) == 0;)
        run_job(device, *job, kernels);
}

} // namespace softhfi::accel
