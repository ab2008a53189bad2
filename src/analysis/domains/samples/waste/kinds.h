// All that the analysis knows of one kind of waste stands in one file of this folder. To add a
// kind, write its file and list it in kinds.cpp.
#pragma once

#include "analysis/diagnose/waste.h"
#include "analysis/domains/samples/frames.h"

namespace lagline::analysis {

struct SeenFrame {
  std::string_view function;
  std::string_view file;
  std::string_view module;
  FrameKind kind = FrameKind::code;
  uint32_t line = 0;

  /// The C library's, or an intercepted function.
  bool is_libc() const { return kind == FrameKind::call || is_c_library(module); }
  bool is_python() const { return kind == FrameKind::interpreted; }
};
/// Outermost first.
using SeenStack = std::span<const SeenFrame>;

/// One sample, as a kind sees it.
struct Sight {
  SampleState state = SampleState::running;
  /// Of `format::HitDetail::Flag`.
  uint8_t flags = 0;
  /// Null between calls.
  const format::Name* call = nullptr;
  /// What the kind has made of its stack.
  uint8_t marks = 0;

  bool has(uint8_t flag) const { return (flags & flag) != 0; }
  bool is_marked(uint8_t mark) const { return (marks & mark) != 0; }
  bool is_on_core() const { return is_working(state); }
  /// What MPI or CUDA do within their calls is their own business.
  bool is_programs() const { return call == nullptr || call->domain == Domain::io; }
};

struct WasteKind {
  WasteRule rule;
  /// Called once for each stack.
  uint8_t (*mark)(SeenStack) = nullptr;
  /// Which of its parts, from 1 to 7, the sample is. 0 if it is no waste of this kind.
  uint8_t (*part_of)(const Sight&) = nullptr;
};

inline constexpr size_t kWasteKinds = 17;
using WasteMarks = std::array<uint8_t, kWasteKinds>;

WasteMarks marks_of(SeenStack stack);
/// Gives the sample to the first kind that takes it.
void mark_waste(KeptSample& sample, const format::Name* call, const WasteMarks& marks);
std::vector<WasteRule> waste_rules();

}  // namespace lagline::analysis
