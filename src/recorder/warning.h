// The one line that the recorder may ever print.
#pragma once

#include <string_view>

namespace lagline::recorder {

/// Notes which file standard error is. The warning is withheld if the program later puts another
/// there.
void remember_standard_error();
/// Keeps the first warning. Any thread may call it.
void set_warning(std::string_view text);
/// Prints it once.
void print_pending_warning();

}  // namespace lagline::recorder
