// The parts of a call that are too rare to be inlined into every wrapper.

#include "probes/mpi/messages.h"

namespace lagline::mpi {

Word pass_on(const EntryPoint& entry, Frame& frame) {
  return call_next(entry, frame, entry.arity + Arguments<Language::fortran>::kMostAdded);
}

void end_untimed(const recorder::Name& name, uint64_t bytes, int32_t sent_to) {
  if (!recorder::inside_call()) return;
  recorder::add_counted(name, bytes);
  if (sent_to != kNoPeer) recorder::add_sent(sent_to, bytes);
}

StatusCount ask_status_count(const int32_t* status) {
  int cancelled = 0;
  int64_t bytes = 0;
  library.pmpi.test_cancelled(status, &cancelled);
  if (cancelled == 0) library.pmpi.get_elements_x(status, library.abi.byte, &bytes);
  return {bytes > 0 ? static_cast<uint64_t>(bytes) : 0, cancelled != 0};
}

}  // namespace lagline::mpi
