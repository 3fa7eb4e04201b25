#pragma once

namespace softhfi::command {

// `softhfi info`. Says whether a job could use SoftHFI here.
bool info(bool json);

} // namespace softhfi::command
