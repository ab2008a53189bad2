#include "probes/mpi/weak_references.h"

#include <strings.h>

#include "recorder/keep_errno.h"
#include "recorder/linkage.h"
#include "recorder/own_code.h"

namespace lagline::mpi {
namespace {

/// The modules that came with the program may ask before any call reaches us.
[[gnu::constructor]] void clear_weak_references_at_start() {
  const recorder::KeepErrno keep;
  for (size_t number = 0;; ++number) {
    const Module module = module_number(number);
    if (module.range.size == 0) return;
    clear_unmet_weak_references(module);
  }
}

}  // namespace

void clear_unmet_weak_references(const Module& module) {
  const recorder::Linkage linkage({module.bias, module.path, module.segments});
  linkage.for_each_address_taken([&](const recorder::Import& import) {
    if (recorder::is_own_code(*import.slot) && ELF64_ST_BIND(import.symbol.st_info) == STB_WEAK &&
        import.symbol.st_shndx == SHN_UNDEF && strncasecmp(import.name, "mpi_", 4) == 0 &&
        next_symbol(import.name) == nullptr && symbol_near(module, import.name) == nullptr) {
      linkage.rebind(import.slot, nullptr, /*may_wait=*/true);
    }
  });
}

}  // namespace lagline::mpi
