#include "cli/cpu_event_names.h"

#include <dlfcn.h>
#include <fmt/format.h>

#if __has_include(<perfmon/pfmlib_perf_event.h>)
#include <perfmon/pfmlib_perf_event.h>
#else
#include <linux/perf_event.h>
#endif

#include <algorithm>
#include <sstream>

#include "cli/command.h"
#include "format/cpu_events.h"

namespace lagline::cli {
namespace {

using format::CounterEvent;
using format::CounterLevel;

struct PerfName {
  /// Separated by blanks, the usual one first.
  const char* names;
  uint32_t type;
  uint64_t config;
};

constexpr PerfName kPerfNames[] = {
    {"cycles cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend idle-cycles-frontend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend idle-cycles-backend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"page-faults faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS}};

/// In the order of the kernel's numbers.
constexpr std::string_view kCaches[] = {"l1-dcache", "l1-icache", "llc", "dtlb",
                                        "itlb",      "branch",    "node"};
constexpr std::pair<std::string_view, std::string_view> kCacheAccesses[] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

/// With the generic event that is right on any CPU for which format/cpu_events.h has no other.
constexpr std::pair<std::string_view, const char*> kPapiPresets[] = {
    {"PAPI_TOT_INS", "instructions"},
    {"PAPI_TOT_CYC", "cycles"},
    {"PAPI_REF_CYC", "ref-cycles"},
    {"PAPI_BR_INS", "branches"},
    {"PAPI_BR_MSP", ""},
    {"PAPI_TLB_IM", ""},
    {"PAPI_LD_INS", ""},
    {"PAPI_SR_INS", ""},
    {"PAPI_L1_DCM", ""},
    {"PAPI_L1_LDM", ""},
    {"PAPI_L1_ICM", ""},
    {"PAPI_L2_DCM", ""},
    {"PAPI_L2_TCM", ""},
    {"PAPI_L3_TCA", ""},
    {"PAPI_L3_TCM", ""},
    {"PAPI_L3_LDM", ""},
    {"PAPI_TLB_DM", ""},
    {"PAPI_RES_STL", ""},
    {"PAPI_STL_ICY", ""},
    {"PAPI_FP_OPS", ""},
    {"PAPI_DP_OPS", ""},
    {"PAPI_SP_OPS", ""},
    {"PAPI_FP_INS", ""},
    {"PAPI_VEC_INS", ""},
    {"PAPI_L1_TCM", ""},
    {"PAPI_LST_INS", ""},
};

std::string in_lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return lower;
}

std::vector<std::string> words_in(const char* text) {
  std::istringstream in(text);
  std::vector<std::string> words;
  for (std::string word; in >> word;) words.push_back(word);
  return words;
}

std::optional<CounterEvent> find_perf_event(const std::string& name) {
  for (const PerfName& known : kPerfNames) {
    if (std::ranges::count(words_in(known.names), name) > 0) return {{known.type, known.config}};
  }
  for (uint64_t cache = 0; cache < std::size(kCaches); ++cache) {
    for (uint64_t access = 0; access < std::size(kCacheAccesses); ++access) {
      const auto& [all, misses] = kCacheAccesses[access];
      const bool is_miss = name == fmt::format("{}-{}", kCaches[cache], misses);
      if (is_miss || name == fmt::format("{}-{}", kCaches[cache], all)) {
        return {{PERF_TYPE_HW_CACHE, cache | access << 8 | uint64_t{is_miss} << 16}};
      }
    }
  }
  const bool is_raw = name.size() > 1 && name.size() <= 17 && name[0] == 'r' &&
                      name.find_first_not_of("0123456789abcdef", 1) == std::string::npos;
  if (is_raw) return {{PERF_TYPE_RAW, format::hexadecimal_at(name.substr(1))}};
  return std::nullopt;
}

/// The library is opened on demand, so that Lagline runs where it is not installed.
std::optional<CounterEvent> find_pfm_event([[maybe_unused]] const std::string& name) {
#if __has_include(<perfmon/pfmlib_perf_event.h>)
  static const auto encode = []() -> decltype(&pfm_get_os_event_encoding) {
    void* library = dlopen("libpfm.so.4", RTLD_NOW);
    void* initialise = library != nullptr ? dlsym(library, "pfm_initialize") : nullptr;
    if (initialise == nullptr || reinterpret_cast<int (*)()>(initialise)() != PFM_SUCCESS) {
      return nullptr;
    }
    return reinterpret_cast<decltype(&pfm_get_os_event_encoding)>(
        dlsym(library, "pfm_get_os_event_encoding"));
  }();
  perf_event_attr event{};
  pfm_perf_encode_arg_t encoded{.attr = &event, .size = sizeof encoded};
  if (encode == nullptr ||
      encode(name.c_str(), PFM_PLM3, PFM_OS_PERF_EVENT, &encoded) != PFM_SUCCESS) {
    return std::nullopt;
  }
  const bool is_generic = event.type == PERF_TYPE_HARDWARE || event.type == PERF_TYPE_SOFTWARE ||
                          event.type == PERF_TYPE_HW_CACHE;
  return {{event.type, event.config, event.config1, event.config2,
           event.exclude_kernel != 0 ? CounterLevel::user
           : event.exclude_user != 0 ? CounterLevel::kernel
                                     : CounterLevel::both,
           is_generic ? 0 : format::cpu_model()}};
#else
  return std::nullopt;
#endif
}

std::optional<CounterEvent> find_plain_event(const std::string& name) {
  const std::optional<CounterEvent> event = find_perf_event(name);
  return event ? event : find_pfm_event(name);
}

std::optional<CounterEvent> find_any_event(const std::string& name) {
  for (const auto& [preset, generic] : kPapiPresets) {
    if (in_lower_case(preset) != name) continue;
    const auto own = format::cpu_event_for(preset, format::own_cpu_kind());
    if (!own && *generic != '\0') return find_perf_event(generic);
    CounterEvent event = own.value_or(CounterEvent{});
    event.model = format::cpu_model();
    return event;
  }
  return find_plain_event(name);
}

/// Outside the kernel these would always read 0.
bool happens_in_kernel(const CounterEvent& event) {
  return event.type == PERF_TYPE_SOFTWARE && (event.config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                              event.config == PERF_COUNT_SW_CPU_MIGRATIONS);
}

}  // namespace

std::optional<CounterEvent> find_cpu_event(const std::string& name) {
  constexpr std::pair<std::string_view, CounterLevel> kSuffixes[] = {{":u", CounterLevel::user},
                                                                     {":k", CounterLevel::kernel},
                                                                     {":uk", CounterLevel::both},
                                                                     {":ku", CounterLevel::both}};
  std::string base = in_lower_case(name);
  std::optional<CounterLevel> level;
  for (const auto& [suffix, meaning] : kSuffixes) {
    if (level || !base.ends_with(suffix)) continue;
    base.resize(base.size() - suffix.size());
    level = meaning;
  }
  std::optional<CounterEvent> event = find_any_event(base);
  if (!event) return std::nullopt;
  if (happens_in_kernel(*event) && level == CounterLevel::user) {
    throw UsageError(fmt::format("'{}' would always be 0; leave out its :u", name));
  }
  if (name.size() >= sizeof event->label) {
    throw UsageError(fmt::format("'{}' is too long; give its number, as in r01c2", name));
  }
  event->level = level.value_or(happens_in_kernel(*event) ? CounterLevel::both : event->level);
  format::copy_text(name, event->label);
  return event;
}

std::vector<std::string> common_cpu_event_names() {
  std::vector<std::string> names;
  for (const PerfName& known : kPerfNames) names.push_back(words_in(known.names).front());
  for (const auto& preset : kPapiPresets) names.emplace_back(preset.first);
  return names;
}

}  // namespace lagline::cli
