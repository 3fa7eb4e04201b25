#pragma once

#include "tpacf/catalogue.hpp"
#include "tpacf/text_stream.hpp"

namespace softhfi::tpacf {

Catalogue read_text(TextStream &stream, const Reading &reading);

} // namespace softhfi::tpacf
