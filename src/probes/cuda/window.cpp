#include "probes/cuda/window.h"

#include <pthread.h>

#include <ctime>

#include "probes/cuda/nvidia/kernel_names.h"
#include "probes/cuda/nvidia/settings.h"

namespace lagline::cuda {
namespace {

struct Edge {
  Trigger kind;
  /// The occurrence, 0 for each one, or a Unix time in nanoseconds.
  int64_t number;
  std::string_view name;
  std::atomic<int64_t> seen;

  void load(const char* variable) {
    const char* setting = copy_setting(variable);
    if (setting == nullptr) return;
    std::string_view rest = setting;
    const std::string_view word = take_until(rest, ' ');
    number = std::strtoll(take_until(rest, ' ').data(), nullptr, 10);
    name = rest;
    if (word == "time") kind = Trigger::time;
    if (word == "kernel") kind = Trigger::kernel;
    if (word == "call") kind = Trigger::call;
    if (word == "range") kind = Trigger::range;
  }

  bool matches(Trigger event, std::string_view text) const {
    if (event != kind) return false;
    if (kind == Trigger::kernel) return nvidia::symbol_has_name(text, name);
    // The profiler API is the same whether a program takes it from the runtime or the driver.
    if (name.starts_with("cudaProfiler") && text.starts_with("cuProfiler")) {
      return number == 0 && text.ends_with("Stop") == name.ends_with("Stop");
    }
    return text == name;
  }

  /// Returns whether this is the occurrence that was asked for.
  bool count() { return ++seen == number || number == 0; }

  bool time_has_come() const {
    if (kind != Trigger::time) return false;
    timespec now{};
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1'000'000'000 + now.tv_nsec >= number;
  }
};

constinit Edge window_from = {};
constinit Edge window_to = {};
std::string_view chosen_kernels;
std::atomic<bool> window_started;
std::atomic<bool> window_ended;
std::atomic<bool> window_was_open;

Message explain_edge(const Edge& edge, const char* option) {
  if (edge.kind == Trigger::time) return Message::of("no kernel was launched after %s", option);
  const auto seen = static_cast<long>(edge.seen);
  return Message::of("%s never came: %.*s occurred %ld time%s", option,
                     static_cast<int>(edge.name.size()), edge.name.data(), seen,
                     seen == 1 ? "" : "s");
}

}  // namespace

void load_window() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    window_from.load(nvidia::kFromVariable);
    window_to.load(nvidia::kToVariable);
    if (const char* kernels = copy_setting(nvidia::kKernelsVariable)) chosen_kernels = kernels;
    window_started = window_from.kind == Trigger::none;
  });
}

void window_event_begins(Trigger kind, std::string_view name) {
  if (window_from.matches(kind, name) && window_from.count()) window_started = true;
}

bool window_ends_with(Trigger kind, std::string_view name) { return window_to.matches(kind, name); }

bool count_window_ending() {
  if (!window_to.count()) return false;
  if (window_to.number == 0) {
    window_started = false;
  } else {
    window_ended = true;
  }
  return true;
}

bool window_event_ends(Trigger kind, std::string_view name) {
  return window_ends_with(kind, name) && count_window_ending();
}

bool window_depends_on_call(std::string_view name) {
  return window_from.matches(Trigger::call, name) || window_to.matches(Trigger::call, name);
}

bool window_is_open() {
  if (!window_started && window_from.time_has_come()) window_started = true;
  if (!window_ended && window_to.time_has_come()) window_ended = true;
  const bool open = window_started && !window_ended;
  if (open) window_was_open = true;
  return open;
}

bool window_has_ended() { return window_ended; }

bool has_chosen_kernels() { return !chosen_kernels.empty(); }

bool is_chosen_kernel(std::string_view symbol) {
  for (std::string_view rest = chosen_kernels; !rest.empty();) {
    if (nvidia::symbol_has_name(symbol, take_until(rest, ','))) return true;
  }
  return chosen_kernels.empty();
}

Message explain_window() {
  if (window_was_open) {
    const bool counted = window_to.kind != Trigger::none && window_to.kind != Trigger::time;
    if (!counted || window_to.seen >= std::max<int64_t>(window_to.number, 1)) return {};
    return Message::of("counted to the end, since %s",
                       explain_edge(window_to, "--counters-to").c_str());
  }
  const bool from_came = window_started || (window_from.number == 0 && window_from.seen > 0);
  if (!from_came) return explain_edge(window_from, "--counters-from");
  return Message::of("no kernel was launched between --counters-from and --counters-to");
}

}  // namespace lagline::cuda
