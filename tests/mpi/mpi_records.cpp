// Prints what a traced run's report does not show, as lines of words:
//
//   group RANK ID FIRST COUNT STRIDE
//   cell RANK NAME PEER GROUP
//   transfer RANK KIND PEER GROUP CONTEXT TAG SEQUENCE BYTES

#include <fmt/format.h>

#include <map>

#include "format/run.h"

namespace {

using namespace lagline::format;

void print_process(const ProcessFile& file) {
  int rank = -1;
  std::map<uint32_t, std::string> names;
  std::map<uint32_t, uint32_t> site_names;
  file.read(Stream::catalog, [&](const RawRecord& record) {
    if (const auto world = record.as<World>()) rank = world->rank;
    if (const auto name = record.as<Name>()) names[name->id] = name->text;
    if (const auto site = record.as<Site>()) site_names[site->id] = site->name;
  });
  file.read(Stream::catalog, [&](const RawRecord& record) {
    if (const auto range = record.as<GroupRange>()) {
      fmt::print("group {} {} {} {} {}\n", rank, range->group, range->first, range->count,
                 range->stride);
    }
    if (const auto cell = record.as<Cell>(); cell && cell->site != 0) {
      fmt::print("cell {} {} {} {}\n", rank, names[site_names[cell->site]], cell->peer,
                 cell->object);
    }
  });
  constexpr const char* kKinds[] = {"send", "receive", "collective"};
  for (const uint32_t thread : file.traced_threads()) {
    file.read_trace(thread, [&](const Event& event) {
      for (const Envelope& side : event.transfers) {
        fmt::print("transfer {} {} {} {} {} {} {} {}\n", rank, kKinds[static_cast<int>(side.kind)],
                   side.peer, side.group, side.context, side.tag, side.sequence, side.bytes);
      }
    });
  }
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  for (const auto& path : open_run(argv[1]).process_files) print_process(open_process(path));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
