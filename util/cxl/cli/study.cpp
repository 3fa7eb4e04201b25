#include "util/cxl/cli/study.hpp"

#include "util/cxl/cli/study_kernels.hpp"
#include "util/cxl/verify/testbed.hpp"

#include <bit>
#include <numeric>

namespace softhfi::cxl {
namespace {

// The host's side of the study, with one device. Each case checks the device's result, and returns
// the modelled time from the host's doorbell to the device's.
class StudyHost {
public:
    StudyHost(const LinkSettings &link, Method method)
        : method_(method),
          bed_({.bytes = stream_bytes, .mode = Region::Mode::explicit_acquire, .link = link},
               [&](softhfi_device *device, unsigned) {
                   serve_study(device, link.latencies.memory_ns);
               }) {}

    double stream_in(uint32_t bytes) {
        const uint64_t sum = edit(bytes, [](Words words) {
            std::iota(words.begin(), words.end(), uint64_t{1});
            return std::reduce(words.begin(), words.end());
        });
        expect(run(Kernel::stream_in, bytes) == sum);
        return last_ns_;
    }

    double stream_out(uint32_t bytes) {
        run(Kernel::stream_out, bytes);
        expect(edit(bytes, [next = uint64_t{bytes}](Words words) mutable {
            return std::ranges::all_of(words, [&](uint64_t word) { return word == next++; });
        }));
        return last_ns_;
    }

    double chase(uint32_t hops) {
        constexpr uint64_t stride = 7919; // odd, so that the list passes through every line
        edit(list_lines * line_bytes, [](Words words) {
            for (uint64_t line = 0; line < list_lines; ++line)
                words[line * line_words] = (line + stride) % list_lines * line_bytes;
        });
        expect(run(Kernel::chase, hops) == hops * stride % list_lines * line_bytes);
        return last_ns_;
    }

    // The host and the device take turns to add to the counters. The second round is timed, since
    // it begins with the snoops by which the host took back the first one's results.
    double share(uint32_t counters) {
        constexpr uint64_t table_bytes = counter_lines * line_bytes;
        const auto add_one = [&](uint64_t expected) {
            expect(edit(table_bytes, [&](Words words) {
                bool right = true;
                for (uint64_t index = 0; index < counters; ++index)
                    right &= words[counter_line(index) * line_words]++ == expected;
                return right;
            }));
        };
        edit(table_bytes, [](Words words) { std::ranges::fill(words, 0); });
        for (const uint64_t round : {0, 1}) {
            add_one(2 * round);
            run(Kernel::share, counters);
        }
        add_one(4);
        return last_ns_;
    }

    void empty_cache() {
        if (method_ == Method::coherent)
            run(Kernel::flush, 0);
    }

private:
    using Kernel = StudyTask::Kernel;
    using Words = std::span<uint64_t>;

    static void expect(bool right) {
        if (!right)
            throw Error(EIO, "a kernel of the study gave a wrong result");
    }

    template <class Body> std::invoke_result_t<Body, Words> edit(uint64_t bytes, Body body) {
        auto *const first = reinterpret_cast<uint64_t *>(bed_.region().bytes().data());
        return bed_.touch(first, bytes, Access::write,
                          [&] { return body(Words(first, bytes / sizeof *first)); });
    }

    uint64_t run(Kernel kernel, uint32_t size) {
        const SharedBreakdown &time = bed_.port(0).connection().times().port;
        const double before_ns = time.load().total_ns();
        const uint64_t result =
            bed_.ask(0, std::bit_cast<uint64_t>(StudyTask{kernel, method_, 0, size}));
        last_ns_ = time.load().total_ns() - before_ns;
        return result;
    }

    Method method_;
    Testbed bed_;
    double last_ns_ = 0;
};

struct StudyPlan {
    StudyCase described;
    double (StudyHost::*measure)(uint32_t size);
    uint64_t least;
    uint64_t most;
    bool has_table;
};

} // namespace

std::vector<StudyCase> study(const LinkSettings &link) {
    std::vector<StudyPlan> plans{
        {{"stream_in", "A stream to the device", "bytes"},
         &StudyHost::stream_in,
         line_bytes,
         stream_bytes,
         false},
        {{"stream_out", "A stream to the host", "bytes"},
         &StudyHost::stream_out,
         line_bytes,
         stream_bytes,
         false},
        {{"chase", "A pointer chase in a table of 4 MiB", "hops"},
         &StudyHost::chase,
         1,
         list_lines,
         true},
        {{"sharing", "Taking turns on counters in a table of 256 KiB", "counters"},
         &StudyHost::share,
         1,
         counter_lines,
         true},
    };
    for (StudyPlan &plan : plans)
        for (uint64_t size = plan.least; size <= plan.most; size *= 4)
            plan.described.points.push_back({size});

    for (const Method method : {Method::coherent, Method::dma, Method::dma_whole}) {
        LinkSettings port = link;
        port.pcie = method == Method::coherent ? 0 : 1;
        StudyHost host(port, method);
        for (StudyPlan &plan : plans) {
            if (method == Method::dma_whole && !plan.has_table)
                continue;
            for (StudyPoint &point : plan.described.points) {
                host.empty_cache();
                point.ns.push_back((host.*plan.measure)(static_cast<uint32_t>(point.size)));
            }
        }
    }
    std::vector<StudyCase> cases;
    std::ranges::transform(plans, std::back_inserter(cases), &StudyPlan::described);
    return cases;
}

} // namespace softhfi::cxl
