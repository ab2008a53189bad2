// Tells the observer when steps took place; see format::Mark.
#include "recorder/thread_details.h"

namespace lagline::recorder {

void mark_step(Thread* thread, const format::LiveCell* cell, Time since, Time begin, Time end,
               uint8_t flags) {
  using format::Mark;
  format::LiveThread& live = *thread->live;
  if (!live.has_marks.acquire()) {
    // Ask again in a while.
    return live.next_mark.set(end + thread->details->recording->live->process.mark_period);
  }
  ThreadDetails& details = *thread->details;
  format::Live& mapping = *details.recording->live;
  const uint64_t head = live.mark_head.get();
  const uint64_t waiting = head - live.mark_tail.acquire();
  if (waiting < Mark::kPerRing) {
    if (live.next_mark.get() != 0) flags |= Mark::kOnPeriod;
    mapping.marks_of(details.number)[head % Mark::kPerRing] = {
        end, static_cast<float>(begin - since), static_cast<float>(end - begin),
        static_cast<uint32_t>(cell - thread->cells), flags};
    live.mark_head.publish(head + 1);
  }
  // The rest of the ring lasts until well after the observer's next look.
  live.next_mark.set(waiting < Mark::kPerRing / 4 ? 0
                                                  : (end | (mapping.process.mark_period - 1)) + 1);
}

}  // namespace lagline::recorder
