#pragma once

#include <string>
#include <string_view>

namespace softhfi::tpacf {

// Replaces a file all at once, or not at all. "-" is the standard output; it and anything else
// that is not a regular file are simply written to.
void write_file(const std::string &path, std::string_view text);

// Throws now if write_file() could not, so that a long count is not lost at its end.
void check_writable(const std::string &path);

bool same_file(const std::string &a, const std::string &b);
void make_directory(const std::string &path); // and its parents

} // namespace softhfi::tpacf
