#include "simulator/job.h"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string_view>

namespace lagline::simulator {
namespace {

constexpr std::string_view kPatterns[] = {"halo",  "collective", "pipeline", "workers",
                                          "apart", "silent",     "stages"};
constexpr std::string_view kFaults[] = {
    "hog",   "steal", "throttle", "sleep",  "paging", "slow-core", "page-faults", "work",
    "bytes", "link",  "disk",     "memory", "clock",  "sibling",   "intruder",    "slow-gpu"};
constexpr std::pair<std::string_view, int Job::*> kIntegers[] = {
    {"ranks", &Job::ranks},
    {"ranks-per-host", &Job::ranks_per_host},
    {"threads", &Job::threads},
    {"faulty-thread", &Job::faulty_thread},
    {"uneven-rank", &Job::uneven_rank},
    {"seed", &Job::seed},
    {"phases", &Job::phases},
    {"rows", &Job::rows},
    {"setup-sites", &Job::setup_sites},
    {"spots", &Job::spots},
    {"heavy-every", &Job::heavy_every},
    {"heavy-rank", &Job::heavy_rank},
    {"write-every", &Job::write_every},
    {"hung-rank", &Job::hung_rank},
    {"pulses", &Job::pulses},
    {"missing-rank", &Job::missing_rank},
    {"part", &Job::part},
    {"parts", &Job::parts}};
constexpr std::pair<std::string_view, double Job::*> kReals[] = {
    {"seconds", &Job::seconds},
    {"step", &Job::step_s},
    {"jitter", &Job::jitter},
    {"growth", &Job::growth},
    {"swing", &Job::swing},
    {"probe-share", &Job::probe_share},
    {"skew", &Job::skew_s},
    {"drift", &Job::drift},
    {"start", &Job::start_s},
    {"stall-share", &Job::stall_share},
    {"stall", &Job::stall_s},
    {"rotating", &Job::rotating},
    {"serial", &Job::serial_s},
    {"uneven-threads", &Job::uneven_threads},
    {"lone-thread", &Job::lone_thread_s},
    {"late", &Job::late_s},
    {"before-init", &Job::before_init_s}};
constexpr std::pair<std::string_view, bool Job::*> kFlags[] = {{"trace", &Job::trace},
                                                               {"samples", &Job::samples},
                                                               {"keeps-pages", &Job::keeps_pages},
                                                               {"pmu", &Job::pmu},
                                                               {"gpu", &Job::gpu},
                                                               {"stalls", &Job::stalls},
                                                               {"exact", &Job::exact},
                                                               {"stalls-sleep", &Job::stalls_sleep},
                                                               {"snapshots", &Job::snapshots},
                                                               {"transfers", &Job::transfers},
                                                               {"eager", &Job::eager},
                                                               {"witnesses", &Job::witnesses}};
constexpr std::pair<std::string_view, std::string Job::*> kTexts[] = {
    {"label", &Job::label}, {"step-name", &Job::step_name}};

bool set_field(Job& job, const auto& table, std::string_view key, auto read) {
  for (const auto& [name, field] : table) {
    if (name != key) continue;
    job.*field = read();
    return true;
  }
  return false;
}

bool add_fault(Job& job, std::string_view key, const std::string& value) {
  Fault fault;
  if (key == "noise") {
    double period_s = 0, length_s = 0;
    if (std::sscanf(value.c_str(), "%d:%lf:%lf", &fault.first_rank, &period_s, &length_s) != 3 ||
        period_s <= 0) {
      return false;
    }
    for (int i = 1; i * period_s < 2 * job.seconds; ++i) {
      job.faults.push_back({Fault::hog, fault.first_rank, fault.first_rank, i * period_s,
                            i * period_s + length_s, 0.99});
    }
    return true;
  }
  const auto* kind = std::find(std::begin(kFaults), std::end(kFaults), key);
  const int ranks = std::sscanf(value.c_str(), "%d-%d", &fault.first_rank, &fault.last_rank);
  if (ranks == 1) fault.last_rank = fault.first_rank;
  if (kind == std::end(kFaults) || ranks < 1 ||
      std::sscanf(value.c_str(), "%*[^:]:%lf:%lf:%lf", &fault.start_s, &fault.end_s,
                  &fault.strength) != 3) {
    return false;
  }
  fault.kind = static_cast<Fault::Kind>(kind - kFaults);
  job.faults.push_back(fault);
  return true;
}

bool set_pattern(Job& job, std::string_view value) {
  const auto* pattern = std::find(std::begin(kPatterns), std::end(kPatterns), value);
  if (pattern != std::end(kPatterns)) job.pattern = static_cast<Job::Pattern>(pattern - kPatterns);
  return pattern != std::end(kPatterns);
}

}  // namespace

Job parse_job(const std::vector<std::string>& words) {
  Job job;
  for (const std::string& word : words) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(std::min(word.size(), key.size() + 1));
    const bool known = set_field(job, kIntegers, key, [&] { return std::stoi(value); }) ||
                       set_field(job, kReals, key, [&] { return std::stod(value); }) ||
                       set_field(job, kFlags, key, [&] { return value != "0"; }) ||
                       set_field(job, kTexts, key, [&] { return std::string(value); }) ||
                       (key == "pattern" ? set_pattern(job, value) : add_fault(job, key, value));
    if (!known) throw std::invalid_argument("cannot read '" + word + "'");
  }
  if (job.ranks < 1 || job.ranks_per_host < 1 || job.threads < 1 || job.step_s <= 0) {
    throw std::invalid_argument("ranks, ranks-per-host, threads and step must be positive");
  }
  return job;
}

}  // namespace lagline::simulator
