// pprof's profile.proto, gzipped: each sampled stack with its source lines.
#include <zlib.h>

#include <cmath>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "views/base/words.h"
#include "views/export/export.h"

namespace lagline::views {
namespace {

using analysis::CallTree;
using Message = protozero::pbf_writer;

// The field numbers of profile.proto.
namespace pprof {
enum : uint32_t { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kText };
enum : uint32_t { kStartNs = 9, kDurationNs };
enum : uint32_t { kType = 1, kUnit };
enum : uint32_t { kLocationIds = 1, kValues, kLabel };
enum : uint32_t { kLabelKey = 1, kLabelText };
enum : uint32_t { kId = 1, kMappingFile = 5, kHasFunctions = 7, kHasFiles, kHasLines };
enum : uint32_t { kMappingId = 2, kLine = 4 };
enum : uint32_t { kFunctionId = 1, kLineNumber };
enum : uint32_t { kFunctionName = 2, kFunctionFile = 4 };
}  // namespace pprof

class PprofProfile {
 public:
  explicit PprofProfile(const analysis::Result& result) : tree_(result.samples.tree) {
    text_id("");
    for (const char* name : {"cpu", "wall"}) {
      const int64_t type = text_id(name);
      const int64_t unit = text_id("nanoseconds");
      Message field(profile_, pprof::kSampleType);
      field.add_int64(pprof::kType, type);
      field.add_int64(pprof::kUnit, unit);
    }
    profile_.add_int64(pprof::kStartNs, std::llround(result.start_unix_s * 1e9));
    profile_.add_int64(pprof::kDurationNs, std::llround(result.wall_s * 1e9));
  }

  /// A location's id is its entry's.
  void add_sample(uint32_t node) {
    const analysis::SampleState state = tree_.entry_at(node).state;
    const int64_t wall_ns = std::llround(tree_.nodes()[node].self_s * 1e9);
    const int64_t values[] = {is_asleep(state) ? 0 : wall_ns, wall_ns};
    std::vector<uint64_t> locations;
    for (; node != 0; node = tree_.nodes()[node].parent) {
      locations.push_back(tree_.nodes()[node].entry);
      add_location(locations.back());
    }
    const int64_t key = text_id("state");
    const int64_t text = text_id(analysis::kSampleStateNames[static_cast<size_t>(state)]);
    Message sample(profile_, pprof::kSample);
    sample.add_packed_uint64(pprof::kLocationIds, locations.begin(), locations.end());
    sample.add_packed_int64(pprof::kValues, std::begin(values), std::end(values));
    Message label(sample, pprof::kLabel);
    label.add_int64(pprof::kLabelKey, key);
    label.add_int64(pprof::kLabelText, text);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  int64_t text_id(std::string_view text) {
    const auto [known, is_new] = texts_.try_emplace(printable(text), texts_.size());
    if (is_new) profile_.add_string(pprof::kText, known->first);
    return known->second;
  }

  uint64_t mapping_id(uint32_t module) {
    if (module == 0 || !mappings_.insert(module).second) return module;
    const int64_t file = text_id(tree_.text(module));
    Message mapping(profile_, pprof::kMapping);
    mapping.add_uint64(pprof::kId, module);
    mapping.add_int64(pprof::kMappingFile, file);
    // Or pprof would look for the file, to name the addresses itself.
    for (const uint32_t flag : {pprof::kHasFunctions, pprof::kHasFiles, pprof::kHasLines}) {
      mapping.add_bool(flag, true);
    }
    return module;
  }

  uint64_t function_id(const CallTree::Entry& entry) {
    const auto [known, is_new] =
        functions_.try_emplace({entry.function_key(), entry.file}, functions_.size() + 1);
    if (!is_new) return known->second;
    const int64_t name = text_id(tree_.text(entry.function));
    const int64_t file = text_id(tree_.text(entry.file));
    Message function(profile_, pprof::kFunction);
    function.add_uint64(pprof::kId, known->second);
    function.add_int64(pprof::kFunctionName, name);
    function.add_int64(pprof::kFunctionFile, file);
    return known->second;
  }

  void add_location(uint32_t id) {
    if (!locations_.insert(id).second) return;
    const CallTree::Entry& entry = tree_.entry(id);
    const uint64_t mapping = mapping_id(entry.module);
    const uint64_t function = function_id(entry);
    Message location(profile_, pprof::kLocation);
    location.add_uint64(pprof::kId, id);
    location.add_uint64(pprof::kMappingId, mapping);
    Message line(location, pprof::kLine);
    line.add_uint64(pprof::kFunctionId, function);
    line.add_int64(pprof::kLineNumber, entry.line);
  }

  const CallTree& tree_;
  std::string bytes_;
  Message profile_{bytes_};
  std::map<std::string, int64_t> texts_;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> functions_;
  std::set<uint32_t> mappings_;
  std::set<uint32_t> locations_;
};

void write_gzipped(std::string bytes, std::FILE* out) {
  constexpr int kWithGzipHeader = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWithGzipHeader, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  std::vector<Bytef> packed(deflateBound(&stream, bytes.size()));
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = packed.data();
  stream.avail_out = packed.size();
  deflate(&stream, Z_FINISH);
  std::fwrite(packed.data(), 1, stream.total_out, out);
  deflateEnd(&stream);
}

}  // namespace

void write_pprof(const Export& job, std::FILE* out) {
  const CallTree& tree = job.result.samples.tree;
  const std::vector<bool> idle = tree.idle_nodes();
  PprofProfile profile(job.result);
  for (uint32_t node = 1; node < idle.size(); ++node) {
    if (tree.nodes()[node].self_s > 0 && (job.with_idle_threads || !idle[node])) {
      profile.add_sample(node);
    }
  }
  write_gzipped(profile.bytes(), out);
}

}  // namespace lagline::views
