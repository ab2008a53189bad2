// What a process was started with, as far as that bears on its speed and can hold no secret.
#pragma once

#include "format/scribe.h"

namespace lagline::observer {

void write_setup_facts(int32_t pid, format::Scribe& scribe);

}  // namespace lagline::observer
