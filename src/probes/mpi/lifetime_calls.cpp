// Calls that start, end or pause MPI or its recording.

#include "probes/mpi/call.h"
#include "probes/mpi/shapes.h"
#include "probes/mpi/world.h"

namespace lagline::mpi {
namespace {

template <Language kLanguage>
Word init(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  begin_init();
  const Word result = call.forward_blindly();
  end_init();
  return call.end(result);
}

/// The C handle of the session at `position`, or 0 if it cannot be had.
template <Language kLanguage>
Word session_in(const Call<kLanguage>& call, size_t position) {
  if (library_kind() != LibraryKind::known || call.template pointer<void>(position) == nullptr) {
    return 0;
  }
  if (call.kFortran && library.abi.family == Family::standard) return 0;
  return call.c_handle(library.pmpi.session_f2c, call.handle_in(position));
}

template <Language kLanguage>
Word session_init(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const int error = call.forward(3);
  if (const Word session = error == kSuccess ? session_in(call, 2) : 0) add_session(session);
  return call.end(error);
}

template <Language kLanguage>
Word session_finalize(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  remove_session(session_in(call, 0));
  return call.end(call.forward_blindly());
}

template <Language kLanguage>
Word abort_job(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  const bool begun = call.begin();
  recorder::expect_abort(call.integer(1));
  return begun ? call.end(call.forward_blindly()) : call.pass();
}

/// Level 0 pauses and level 1 resumes. Other levels are for other tools.
template <Language kLanguage>
Word pcontrol(const EntryPoint& entry, Frame& frame) {
  constexpr size_t kAllVariadicWords = 16;
  Call<kLanguage> call(entry, frame);
  const int level = call.integer(0);
  if (level == 1) recorder::set_paused(false);
  const bool begun = call.begin();
  const Word result = call_next(entry, frame, kAllVariadicWords);
  if (begun) call.end(result);
  if (level == 0) recorder::set_paused(true);
  return result;
}

}  // namespace

constinit const Shape kInit{LAGLINE_HANDLERS(init), false};
constinit const Shape kSessionInit{LAGLINE_HANDLERS(session_init), false};
constinit const Shape kSessionFinalize{LAGLINE_HANDLERS(session_finalize), false};
constinit const Shape kAbort{LAGLINE_HANDLERS(abort_job), false};
constinit const Shape kPcontrol{LAGLINE_HANDLERS(pcontrol), false};

}  // namespace lagline::mpi
