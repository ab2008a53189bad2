// MPI-IO's reads and writes: (file, [offset,] buffer, count, datatype, [status or request]).

#include <algorithm>

#include "probes/mpi/messages.h"
#include "probes/mpi/shapes.h"

namespace lagline::mpi {
namespace {

template <Language kLanguage>
Word file_transfer(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  Status spare{};
  const int32_t* status = call.keep_status(entry.at + 2, &spare);
  const int error = call.forward(entry.arity);
  Work work;
  if (error == kSuccess) {
    // A read may end early. With nothing to transfer, the status may be left as it was.
    const uint64_t wanted = call.bytes(entry.at);
    if (wanted != 0) work.bytes = std::min(wanted, status_count(status).bytes);
  }
  return call.end(error, work);
}

template <Language kLanguage>
Word file_start(const EntryPoint& entry, Frame& frame) {
  Call<kLanguage> call(entry, frame);
  if (!call.begin()) return call.pass();
  const int error = call.forward(entry.arity);
  Work work;
  if (error == kSuccess) {
    work.bytes = call.bytes(entry.at);
    if (entry.arity > entry.at + 2) follow(call, entry.at + 2, other_operation());
  }
  return call.end(error, work);
}

}  // namespace

constinit const Shape kFileTransfer{LAGLINE_HANDLERS(file_transfer)};
constinit const Shape kFileStart{LAGLINE_HANDLERS(file_start)};

}  // namespace lagline::mpi
