// The text reader's fuzz target. Whatever the bytes, it must refuse them or give sound points.
// `make fuzz-tpacf` runs it under libFuzzer, and reading.cpp feeds it seeded mutations.

#include "tests/util/tpacf/memory_file.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/io/text_reader.hpp"

#include <algorithm>

using namespace softhfi;
using namespace softhfi::tpacf;

// The first byte chooses the options. NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return 0;
    const auto wants = [&](int bit) { return (bytes[0] >> bit & 1) != 0; };
    Reading reading{.skip_bad = wants(0)};
    if (wants(1))
        reading.weights = {"3"};
    if (wants(2))
        reading.cuts = parse_cuts("2 > -50 and (1 != x or 2 & 1 == 0)");
    if (wants(3))
        reading.patches = "2";
    if (wants(4))
        reading.delimiter = ',';
    if (wants(5))
        reading.header_line = wants(6) ? 2 : no_header;
    if (wants(7))
        reading.skipped_lines = 1;

    const MemoryFile file({reinterpret_cast<const char *>(bytes) + 1, size - 1});
    try {
        TextStream stream(file.path());
        const Catalogue catalogue = read_text(stream, reading);
        const size_t rows = catalogue.points.size();
        const auto on_sphere = [](const Point &p) {
            return std::abs(p.x * p.x + p.y * p.y + p.z * p.z - 1) <= 1e-14;
        };
        if (!std::ranges::all_of(catalogue.points, on_sphere) ||
            !std::ranges::all_of(catalogue.weights, [](double w) { return std::isfinite(w); }) ||
            catalogue.weights.size() != (wants(1) ? rows : 0) ||
            catalogue.patches.size() != (wants(3) ? rows : 0) ||
            (catalogue.rows_skipped > 0 && !reading.skip_bad))
            std::abort();
    } catch (const Failure &) {
    }
    return 0;
}
