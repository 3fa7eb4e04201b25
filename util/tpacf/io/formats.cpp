#include "util/tpacf/io/formats.hpp"

#include "util/common/text.hpp"

#include <array>

namespace softhfi::tpacf {
namespace {

// An IPAC table has bars in its header lines, and none in its rows.
bool is_ipac(std::string_view head) {
    if (!head.starts_with('|') && !head.starts_with('\\'))
        return false;
    bool has_header = false;
    for (const std::string_view line : split(head, '\n')) {
        if (!line.empty() && !line.starts_with('|') && !line.starts_with('\\'))
            return has_header && line.find_first_of("|+=") != 0 && line.find('|') == line.npos;
        has_header = has_header || line.starts_with('|');
    }
    return false;
}

} // namespace

std::optional<std::string_view> foreign_format(std::string_view head) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 10> signatures{{
        {"PAR1", "Parquet"},
        {"\x89HDF", "HDF5"},
        {"\x93NUMPY", "NumPy's .npy"},
        {"ARROW1", "Arrow or Feather"},
        {"PK\3\4", "zip archives, such as .xlsx and .npz"},
        {"BZh9", "bzip2"},
        {"\3757zXZ", "xz"},
        {"\x28\xb5\x2f\xfd", "Zstandard"},
        {"<?xml", "VOTable or other XML"},
        {"<VOTABLE", "VOTable"},
    }};
    for (const auto &[signature, name] : signatures)
        if (head.starts_with(signature))
            return name;
    if (head.substr(0, 16 << 10).find("\nByte-by-byte Description") != head.npos)
        return "the machine-readable tables (MRT) of the AAS and CDS";
    if (is_ipac(head))
        return "IPAC tables";
    return {};
}

} // namespace softhfi::tpacf
