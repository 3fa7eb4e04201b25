#include "util/cxl/cli/study_kernels.hpp"

#include "util/cxl/verify/testbed.hpp"

#include <bit>
#include <numeric>

namespace softhfi::cxl {
namespace {

class StudyKernels {
public:
    StudyKernels(softhfi_device *device, double local_hop_ns)
        : device_(device), local_hop_ns_(local_hop_ns), own_(stream_bytes / sizeof(uint64_t)) {}

    uint64_t run(StudyTask task) {
        method_ = task.method;
        const std::span words = std::span(own_).first(task.size / sizeof(uint64_t));
        switch (task.kernel) {
        case StudyTask::Kernel::flush:
            return device_call(softhfi_device_flush(device_, 0, stream_bytes));
        case StudyTask::Kernel::stream_in:
            copy({{0, task.size}}, SOFTHFI_DMA_FROM_HOST, SOFTHFI_TARGET_STREAMED);
            return std::reduce(words.begin(), words.end());
        case StudyTask::Kernel::stream_out:
            std::iota(words.begin(), words.end(), uint64_t{task.size});
            copy({{0, task.size}}, SOFTHFI_DMA_TO_HOST, SOFTHFI_TARGET_STREAMED);
            return 0;
        case StudyTask::Kernel::chase:
            return chase(task.size);
        case StudyTask::Kernel::share:
            share(task.size);
        }
        return 0;
    }

private:
    struct Range {
        uint64_t offset;
        size_t length;
    };

    uint64_t &word_at(uint64_t offset) { return own_[offset / sizeof(uint64_t)]; }

    // Copies between ranges of the region and the same places in own_, all at the same time: as one
    // chain of descriptors, or as a started access for each.
    void copy(const std::vector<Range> &ranges, softhfi_dma_direction direction,
              softhfi_target target = SOFTHFI_TARGET_CACHED) {
        std::vector<uint64_t> tickets;
        std::vector<softhfi_descriptor> chain;
        for (const auto [offset, length] : ranges) {
            void *const buffer = &word_at(offset);
            if (method_ != Method::coherent)
                chain.push_back({offset, buffer, length, direction});
            else if (direction == SOFTHFI_DMA_FROM_HOST)
                device_call(softhfi_device_start_load(device_, target, offset, buffer, length,
                                                      &tickets.emplace_back()));
            else
                device_call(softhfi_device_start_store(device_, target, offset, buffer, length,
                                                       &tickets.emplace_back()));
        }
        if (!chain.empty())
            device_call(softhfi_device_start_dma(device_, chain.data(), chain.size(),
                                                 &tickets.emplace_back()));
        for (const uint64_t ticket : tickets)
            device_call(softhfi_device_await(device_, ticket));
    }

    uint64_t chase(uint64_t hops) {
        if (method_ == Method::dma_whole)
            copy({{0, list_lines * line_bytes}}, SOFTHFI_DMA_FROM_HOST);
        uint64_t offset = 0;
        for (uint64_t hop = 0; hop < hops; ++hop) {
            if (method_ == Method::dma_whole)
                device_call(softhfi_device_compute(device_, local_hop_ns_));
            else
                copy({{offset, sizeof offset}}, SOFTHFI_DMA_FROM_HOST);
            offset = word_at(offset);
        }
        return offset;
    }

    void share(uint64_t counters) {
        std::vector<Range> ranges;
        ranges.reserve(counters);
        for (uint64_t index = 0; index < counters; ++index)
            ranges.push_back({counter_line(index) * line_bytes, sizeof(uint64_t)});
        const std::vector<Range> table{{0, counter_lines * line_bytes}};
        const std::vector<Range> &moved = method_ == Method::dma_whole ? table : ranges;
        copy(moved, SOFTHFI_DMA_FROM_HOST);
        for (const Range &range : ranges)
            ++word_at(range.offset);
        copy(moved, SOFTHFI_DMA_TO_HOST);
    }

    softhfi_device *device_;
    double local_hop_ns_;
    Method method_{};
    std::vector<uint64_t> own_;
};

} // namespace

void serve_study(softhfi_device *device, double local_hop_ns) {
    StudyKernels kernels(device, local_hop_ns);
    answer_doorbells(device,
                     [&](uint64_t task) { return kernels.run(std::bit_cast<StudyTask>(task)); });
}

} // namespace softhfi::cxl
