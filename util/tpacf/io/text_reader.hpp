#pragma once

#include "util/tpacf/io/catalogue.hpp"
#include "util/tpacf/io/text_stream.hpp"

namespace softhfi::tpacf {

Catalogue read_text(TextStream &stream, const Reading &reading);

} // namespace softhfi::tpacf
