#pragma once

#include "util/common/files.hpp"

#include <string>

// Where results and warnings go.
namespace softhfi::fabric {

void print(const std::string &text);
void print_warning(const std::string &text); // on stderr, and only once
void protect_input(const std::string &input, const std::string &svg);

} // namespace softhfi::fabric
