// Compiled code spends much of its time taking memory from the heap and giving it back.
#include "analysis/domains/samples/waste/tell.h"

namespace lagline::analysis {
namespace {

constexpr uint8_t kInAllocator = 1;

bool is_allocator(const SeenFrame& frame) {
  if (frame.kind == FrameKind::inlined) return false;
  return starts_with_any(frame.function, {"operator new", "operator delete"}) ||
         (frame.is_libc() && contains_any(frame.function, {"malloc", "calloc", "realloc",
                                                           "memalign", "aligned_alloc", "free"}));
}

/// What an interpreter or the C library allocates, the program cannot keep.
uint8_t mark_allocation(SeenStack stack) {
  const auto allocator = std::ranges::find_if(stack, is_allocator);
  return allocator != stack.begin() && allocator != stack.end() && !allocator[-1].is_libc() &&
                 std::ranges::none_of(stack, &SeenFrame::is_python)
             ? kInAllocator
             : 0;
}

uint8_t allocation_part(const Sight& sight) {
  return sight.state == SampleState::running && sight.call == nullptr &&
                 sight.is_marked(kInAllocator)
             ? 1
             : 0;
}

void explain_allocation(const WasteCase& found, Finding& finding) {
  finding.where = place_of(found.held);
  finding.evidence = "allocating and freeing memory takes " + amount_text(found);
  finding.advice =
      "Keep these buffers, strings or containers from one pass to the next, and reserve their "
      "size.";
}

}  // namespace

extern const WasteKind kAllocationWaste = {
    {.name = "allocation", .least_share = 0.2, .explain = explain_allocation},
    mark_allocation,
    allocation_part};

}  // namespace lagline::analysis
