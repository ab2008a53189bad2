#include "cli/load_run.h"

#include <algorithm>

#include "analysis/base/work_list.h"
#include "analysis/job/clocks.h"
#include "format/hang_records.h"
#include "format/layout.h"

namespace lagline::cli {

bool Survey::add(size_t file) try {
  format::Catalog catalog = format::read_catalog(run_.open(file));
  const bool ended =
      catalog.end || !catalog.process || format::is_running(*catalog.process) == false;
  const std::lock_guard lock(mutex_);
  for (uint32_t id = 1; id < catalog.modules.size(); ++id) {
    const format::Module& module = catalog.modules[id];
    if (skipped_.contains(std::string(module.key))) {
      catalog.modules.set(id, {});
    } else if (module.path.starts_with('/') && !module.key.empty()) {
      modules_.emplace(module.key);
    }
  }
  resolver_.add(catalog);
  if (catalog.end) ended_.insert(file);
  return ended;
} catch (const std::runtime_error&) {
  // The analysis meets the same file, and reports it.
  return true;
}

std::vector<size_t> Survey::read(const std::vector<size_t>& files) {
  std::vector<char> ended(files.size());
  analysis::for_each_in_parallel(files.size(), analysis::usable_cores(),
                                 [&](size_t i) { ended[i] = add(files[i]) ? 1 : 0; });
  std::vector<size_t> open;
  for (size_t i = 0; i < files.size(); ++i) {
    if (ended[i] == 0) open.push_back(files[i]);
  }
  return open;
}

format::SymbolTable Survey::resolve() const {
  format::SymbolTable names = resolver_.resolve();
  const auto is_named = [&](const std::string& key) {
    return names.has_module(key) || run_.symbols.has_module(key);
  };
  if (ended_.size() == run_.process_files.size() && skipped_.empty() &&
      std::all_of(modules_.begin(), modules_.end(), is_named)) {
    names.set_covered_files(ended_.size());
  }
  return names;
}

std::vector<size_t> files_of(const format::Run& run, std::optional<std::string_view> host) {
  std::vector<size_t> files;
  for (size_t file = 0; file < run.process_files.size(); ++file) {
    if (!host || format::host_of_file(run.process_files[file].filename().string()) == *host) {
      files.push_back(file);
    }
  }
  return files;
}

format::Run load_stands(const std::filesystem::path& folder) {
  format::Run run = format::open_run(folder);
  symbols::Resolver resolver(run.symbols);
  std::mutex mutex;
  const auto add = [&](size_t file) {
    try {
      std::map<uint32_t, format::ThreadStand> stands;
      format::Catalog catalog = format::read_catalog(run.open(file), [&](const auto& record) {
        if (const auto stand = record.template as<format::ThreadStand>())
          stands[stand->id] = *stand;
      });
      const format::Table<format::Spot> spots = std::exchange(catalog.spots, {});
      const format::Table<format::Site> sites = std::exchange(catalog.sites, {});
      for (const auto& [id, stand] : stands) {
        catalog.sites.set(stand.site, sites[stand.site]);
        for (const uint32_t spot : stand.spots) catalog.spots.set(spot, spots[spot]);
      }
      const std::lock_guard lock(mutex);
      resolver.add(catalog);
    } catch (const std::runtime_error&) {
      // The analysis meets the same file, and reports it.
    }
  };
  analysis::for_each_in_parallel(run.process_files.size(), analysis::usable_cores(), add);
  run.symbols.merge(resolver.resolve());
  return run;
}

format::Run load_run(const std::filesystem::path& folder, bool read_traces) {
  format::salvage_run(folder);
  format::Run run = format::open_run(folder);
  if (!run.has_all_names()) {
    Survey survey(run);
    survey.read(files_of(run));
    run.symbols.merge(survey.resolve());
  }
  analysis::align_clocks(run, read_traces);
  return run;
}

}  // namespace lagline::cli
