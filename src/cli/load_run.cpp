#include "cli/load_run.h"

#include "symbols/resolver.h"

namespace lagline::cli {

format::SymbolTable resolve_missing_names(const format::Run& run,
                                          std::span<const std::filesystem::path> process_files) {
  symbols::Resolver resolver(run.symbols);
  for (const std::filesystem::path& file : process_files) {
    try {
      resolver.add(format::read_catalog(format::open_process(file)));
    } catch (const std::system_error&) {
      // The analysis meets the same file, and reports it.
    }
  }
  return resolver.resolve();
}

format::Run load_run(const std::filesystem::path& folder) {
  format::Run run = format::open_run(folder);
  run.symbols.merge(resolve_missing_names(run, run.process_files));
  return run;
}

}  // namespace lagline::cli
