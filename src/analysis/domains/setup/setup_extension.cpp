#include "analysis/domains/setup/setup_extension.h"

#include <algorithm>

#include "analysis/base/cpu_list.h"
#include "format/setup_records.h"
#include "format/system_files.h"

namespace lagline::analysis {
namespace {

using format::Fact;

class SetupExtension : public Extension {
 public:
  void read_catalog(const format::RawRecord& record) override {
    const auto fact = record.as<Fact>();
    if (!fact) return;
    if (fact->kind == Fact::cpu_model) cpu_model_ = fact->text;
    // An observer that takes over from a killed one writes them again.
    if (fact->kind == Fact::environment) variables_.emplace();
    if (fact->kind == Fact::arguments) arguments_.emplace();
    if (fact->kind == Fact::variable && variables_) variables_->emplace_back(fact->text);
    if (fact->kind == Fact::argument && arguments_) arguments_->emplace_back(fact->text);
  }

  std::vector<Lane> finish(ProcessContext& process) override {
    for (const format::Module& module : process.catalog().modules) {
      if (module.path.starts_with('/') && !module.path.ends_with("/liblagline.so"))
        libraries_.emplace_back(module.path, module.key);
    }
    return {};
  }

  void carry(Parcel& parcel) override { parcel(cpu_model_, variables_, arguments_, libraries_); }

  void publish(const Rank& /*rank*/, Result& result) override {
    Setup& setup = result.setup;
    if (!cpu_model_.empty()) setup.cpu_models.insert(cpu_model_);
    if (!setup.arguments) setup.arguments = arguments_;
    setup.libraries.insert(libraries_.begin(), libraries_.end());
    if (!variables_) return;
    auto& values = setup.variables ? *setup.variables : setup.variables.emplace();
    for (const std::string& variable : *variables_) {
      values[std::string(format::before(variable, '='))].emplace(format::after(variable, "="));
    }
  }

 private:
  std::string cpu_model_;
  std::optional<std::vector<std::string>> variables_;
  std::optional<std::vector<std::string>> arguments_;
  std::vector<std::pair<std::string, std::string>> libraries_;
};

}  // namespace

std::unique_ptr<Extension> make_setup_extension() { return std::make_unique<SetupExtension>(); }

void conclude_setup(Result& result) {
  struct Team {
    std::set<uint32_t> threads;
    std::set<std::string_view> affinities;
  };
  std::map<std::pair<int, int>, Team> teams;
  for (const Thread& thread : result.threads) {
    if (!thread.is_busy(result.wall_s)) continue;
    Team& team = teams[{thread.step, thread.rank}];
    team.threads.insert(thread.thread);
    team.affinities.insert(thread.affinity);
  }
  for (const auto& [rank, team] : teams) {
    result.setup.threads = std::max(result.setup.threads, team.threads.size());
    Cpus cpus;
    for (const std::string_view affinity : team.affinities) cpus.merge(cpus_in(affinity));
    if (!cpus.empty()) result.setup.cpus_per_rank.insert(cpus.size());
  }
}

}  // namespace lagline::analysis
