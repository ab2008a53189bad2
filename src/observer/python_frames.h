// Gives the samples of a Python program their Python frames.
//
// A sample's native frames are of the moment at which the kernel took it, and Python's can only be
// read a little later. So the sample is moved to that later moment, and keeps only the native
// frames that are shown to be still there: those whose callers' stack has not changed by a byte.
#pragma once

#include "format/scribe.h"
#include "observer/python_process.h"
#include "observer/stack.h"
#include "python/interpreter.h"
#include "python/weave.h"

namespace lagline::observer {

class PythonFrames : public Interpreter {
 public:
  PythonFrames(format::Live& live, format::Scribe& scribe)
      : live_(live), scribe_(scribe), memory_(live.process.pid) {}

  bool is_present() override;
  bool merge(int32_t tid, StackMemory& memory, Stack& stack) override;

 private:
  void search();
  void give_up(std::string_view reason);
  bool has_run_lately(int64_t now_ns);
  bool read(int32_t tid);
  size_t count_changed(const StackMemory& memory, const Stack& stack);
  void put_together(size_t changed, Stack& stack);

  format::Live& live_;
  format::Scribe& scribe_;
  PythonMemory memory_;
  std::optional<python::Interpreter> interpreter_;
  int64_t next_search_ns_ = 0;
  int64_t search_pause_ns_ = 0;
  bool is_announced_ = false;
  bool has_seen_frames_ = false;
  int64_t runs_until_ns_ = 0;
  int64_t next_probe_ns_ = 0;
  uint32_t torn_in_a_row_ = 0;
  /// The last reading, whose text the last sample points to.
  python::Stack python_;
  std::vector<python::Origin> origins_;
  std::vector<uint8_t> present_;
};

}  // namespace lagline::observer
