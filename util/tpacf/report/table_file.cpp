#include "util/tpacf/report/table_file.hpp"

#include "util/common/files.hpp"
#include "util/common/text.hpp"
#include "util/tpacf/failure.hpp"
#include "util/tpacf/report/fits_table.hpp"
#include "util/tpacf/report/text_table.hpp"

#include <algorithm>
#include <cmath>

namespace softhfi::tpacf {
namespace {

std::string extension_of(const std::string &path) {
    const size_t dot = path.rfind('.');
    return dot == std::string::npos ? "" : lower_case(path.substr(dot + 1));
}

// Any other extension, such as .txt or .dat, promises no format.
void refuse_known_format(std::string_view option, const std::string &extension,
                         std::string_view written) {
    const std::vector<std::string_view> known =
        split("arrow asdf bz2 csv ecsv eps feather fit fits fts fz gif gz h5 hdf hdf5 html ipac "
              "jpeg jpg json mrt npy npz ods parquet pdf pkl png pq ps svg svgz tbl tex tif tiff "
              "tsv vot votable webp xls xlsx xml xz yaml zip zst",
              ' ');
    if (std::ranges::find(known, extension) != known.end())
        fail<UsageFailure>("{} cannot write .{} files: give it a name that ends in .{}", option,
                           extension, written);
}

} // namespace

double OutputColumn::real(size_t row) const {
    const double value = std::get<Real>(cells)(row);
    if (decimals == 0)
        return value;
    const double scale = std::pow(10, decimals);
    return std::round(value * scale) / scale;
}

TableFormat table_format(std::string_view option, const std::string &path) {
    const std::string extension = extension_of(path);
    if (extension == "ecsv")
        return TableFormat::ecsv;
    if (extension == "fits" || extension == "fit" || extension == "fts") {
        if (!writes_fits())
            fail<UsageFailure>("{} cannot write FITS, because tpacf was built without CFITSIO: "
                               "astropy and TOPCAT open .ecsv too",
                               option);
        return TableFormat::fits;
    }
    if (extension != "csv")
        refuse_known_format(option, extension, "csv, .ecsv or .fits");
    return TableFormat::csv;
}

void check_extension(std::string_view option, const std::string &path, std::string_view extension) {
    if (extension_of(path) != extension)
        refuse_known_format(option, extension_of(path), extension);
}

void write_table(const std::string &path, const OutputTable &table) {
    const TableFormat format = table_format("tpacf", path);
    write_file(path, format == TableFormat::fits   ? encode_fits(table)
                     : format == TableFormat::ecsv ? encode_ecsv(table)
                                                   : encode_csv(table));
}

} // namespace softhfi::tpacf
