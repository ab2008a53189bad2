#include "analysis/derived/setup_facts.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace lagline::analysis {
namespace {

/// A library is only known to be used if a call or a sample fell into it. That of one run is surely
/// missing from another only if it took much time.
bool takes_much_time(const Result& result, const std::string& library) {
  constexpr double kLeastShare = 0.05;
  constexpr double kLeastSamples = 20;
  return std::ranges::any_of(result.samples.libraries, [&](const TimeShare& each) {
    return each.frame.module == library && each.share >= kLeastShare &&
           each.share * result.samples.samples >= kLeastSamples;
  });
}

/// Whether `fact`, which only `own` has, is known not to hold for `other`.
bool is_surely_absent(const SetupFact& fact, const Result& own, const Result& other) {
  if (fact.kind == SetupFact::variable) return other.setup.variables.has_value();
  return fact.kind == SetupFact::library && other.samples.samples > 0 &&
         takes_much_time(own, fact.name);
}

}  // namespace

std::vector<SetupFact> setup_facts(const Result& result) {
  const Setup& setup = result.setup;
  std::vector<SetupFact> facts;
  const auto add = [&](SetupFact::Kind kind, const std::string& name, const auto& values) {
    if (!values.empty()) facts.push_back({kind, name, fmt::to_string(fmt::join(values, " or "))});
  };
  for (const auto& [name, text] : {std::pair("label", setup.label), {"job id", setup.job_id}}) {
    if (!text.empty()) facts.push_back({SetupFact::name_of_run, name, text});
  }
  std::set<std::string_view> hosts, gpus;
  for (const Rank& rank : result.ranks) hosts.insert(rank.host);
  for (const GpuUse& use : result.gpu.devices) gpus.insert(use.name);
  gpus.erase("");
  add(SetupFact::resource, "ranks", std::array{result.ranks.size()});
  add(SetupFact::resource, "hosts", std::array{hosts.size()});
  add(SetupFact::resource, "busy threads in a rank",
      std::array{std::max<size_t>(setup.threads, 1)});
  add(SetupFact::resource, "CPUs that a rank may use", setup.cpus_per_rank);
  add(SetupFact::resource, "CPU", setup.cpu_models);
  add(SetupFact::resource, "GPU", gpus);
  if (setup.arguments) {
    facts.push_back(
        {SetupFact::resource, "arguments", fmt::to_string(fmt::join(*setup.arguments, " "))});
  }
  if (setup.variables) {
    for (const auto& [name, values] : *setup.variables) add(SetupFact::variable, name, values);
  }
  std::map<std::string, std::set<std::string>> builds;
  for (const auto& [path, key] : setup.libraries) {
    constexpr size_t kTellingDigits = 12;
    builds[std::filesystem::path(path).filename()].insert(
        key.starts_with("file-") ? key : "build " + key.substr(0, kTellingDigits));
  }
  for (const auto& [name, keys] : builds) add(SetupFact::library, name, keys);
  return facts;
}

std::vector<SetupDifference> setup_differences(const Result& before, const Result& after) {
  const std::vector<SetupFact> first = setup_facts(before), second = setup_facts(after);
  std::vector<SetupDifference> differences;
  for (const SetupFact& fact : first) {
    const auto same = std::ranges::find(second, fact.name, &SetupFact::name);
    if (same == second.end()) {
      if (is_surely_absent(fact, before, after)) differences.push_back({fact.name, fact.value, ""});
    } else if (fact.kind != SetupFact::name_of_run && fact.value != same->value) {
      differences.push_back({fact.name, fact.value, same->value});
    }
  }
  for (const SetupFact& fact : second) {
    if (std::ranges::count(first, fact.name, &SetupFact::name) == 0 &&
        is_surely_absent(fact, after, before)) {
      differences.push_back({fact.name, "", fact.value});
    }
  }
  return differences;
}

}  // namespace lagline::analysis
