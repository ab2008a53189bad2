#include "analysis/job/reading.h"

#include <fmt/format.h>

#include <utility>

#include "analysis/base/work_list.h"
#include "analysis/job/crew.h"
#include "format/system_files.h"

namespace lagline::analysis {
namespace {

// What all processes together may keep.
constexpr size_t kSidesInAll = 2'000'000;
constexpr size_t kSnapshotsInAll = 2'000'000;
constexpr size_t kWindowsInAll = 128 * 1024;

Reading reading_of(const format::Run& run, Places& places, bool before_replay, size_t bin_bytes) {
  const size_t files = run.process_files.size();
  return {run,
          places,
          std::clamp<size_t>(bin_bytes / sizeof(Bin) / files, 32, 8192),
          std::clamp<size_t>(kSidesInAll / files, 16, 200'000),
          {.snapshots = std::clamp<size_t>(kSnapshotsInAll / files, 64, 200'000),
           .windows = std::clamp<size_t>(kWindowsInAll / files, 32, 128),
           .codes = std::clamp<size_t>(kWindowsInAll / 2 / files, 16, 64)},
          before_replay};
}

/// Stands in for all of a process's extensions, which stay packed until they publish. Their maps
/// and strings would take several times the memory.
class PackedExtensions : public Extension {
 public:
  PackedExtensions() = default;
  explicit PackedExtensions(std::vector<std::unique_ptr<Extension>> extensions)
      : packed_(pack(extensions)) {}

  void carry(Parcel& parcel) override { parcel(packed_); }

  void absorb(const Extension& helper) override {
    helpers_.push_back(static_cast<const PackedExtensions&>(helper).packed_);
  }

  void publish(const Rank& rank, Result& result) override {
    const auto extensions = unpacked(std::exchange(packed_, {}));
    for (const Packed& packed : std::exchange(helpers_, {})) {
      const auto helper = unpacked(packed);
      for (size_t i = 0; i < extensions.size(); ++i) extensions[i]->absorb(*helper[i]);
    }
    for (const auto& extension : extensions) extension->publish(rank, result);
  }

  void publish_helper(const Rank& helper, Result& result) override {
    for (const auto& each : unpacked(std::exchange(packed_, {})))
      each->publish_helper(helper, result);
  }

 private:
  static std::vector<std::unique_ptr<Extension>> unpacked(const Packed& packed) {
    std::vector<std::unique_ptr<Extension>> extensions = make_extensions();
    unpack(packed, extensions);
    return extensions;
  }

  Packed packed_;
  std::vector<Packed> helpers_;
};

Packed pack_process(Process& process) {
  auto packed = std::make_unique<PackedExtensions>(std::exchange(process.extensions, {}));
  process.extensions.push_back(std::move(packed));
  return pack(process);
}

Process unpack_process(const Packed& packed) {
  Process process;
  process.extensions.push_back(std::make_unique<PackedExtensions>());
  unpack(packed, process);
  return process;
}

/// What a hired reader says of one file. No bytes leave the file to the hirer.
struct ReadFile {
  size_t file = 0;
  Packed process;
};

/// Every process is packed and unpacked, wherever it was read. So there is one way to the result,
/// and what fails to travel fails in every test.
class Collection {
 public:
  Collection(const format::Run& run, const Options& options, Places& places)
      : options_(options),
        reading_(reading_of(run, places, options.read_traces, options.bin_bytes)),
        files_(run.process_files.size()),
        read_(files_.size()),
        errors_(files_.size()) {}

  void read() {
    const size_t threads =
        std::min<size_t>(options_.threads > 0 ? options_.threads : usable_cores(), files_.size());
    const auto work = [this] { read_here(); };
    if (options_.crew == nullptr) {
      const std::vector<std::jthread> helpers = start_threads(threads - 1, work);
      return work();
    }
    std::string host(format::host_name().view());
    bool before_replay = reading_.before_replay;
    size_t bin_bytes = options_.bin_bytes;
    // Packing changes nothing.
    options_.crew->begin(
        pack(const_cast<format::Run&>(reading_.run), host, before_replay, bin_bytes), files_);
    const std::vector<std::jthread> helpers = start_threads(threads, work);
    if (helpers.empty()) work();
    options_.crew->collect(files_, [this](const Packed& answer) { accept(answer); });
  }

  size_t read_by_crew() const { return read_by_crew_; }

  std::vector<Process> take(Result& result) {
    if (std::count(errors_.begin(), errors_.end(), "") == 0) throw std::runtime_error(errors_[0]);
    std::vector<Process> processes;
    processes.reserve(read_.size());
    std::vector<std::string> unread;
    for (size_t file = 0; file < read_.size(); ++file) {
      if (read_[file]) {
        processes.push_back(std::move(*read_[file]));
      } else {
        const std::string name = reading_.run.process_files[file].filename().string();
        unread.push_back(errors_[file].empty() ? name + " has lost its start" : errors_[file]);
      }
    }
    if (!unread.empty()) {
      result.problems.push_back(fmt::format("{} of {} process files cannot be read: {}",
                                            unread.size(), read_.size(), unread.front()));
    }
    return processes;
  }

 private:
  void read_here() {
    while (const std::optional<size_t> file = files_.take()) {
      try {
        const format::ProcessFile source =
            options_.open_process ? options_.open_process(*file) : reading_.run.open(*file);
        std::optional<Process> process = read_process(reading_, source, *file);
        keep(*file, process ? pack_process(*process) : Packed());
      } catch (const std::exception& error) {
        keep(*file, {}, error.what());
      }
    }
  }

  void accept(const Packed& answer) {
    std::vector<ReadFile> files;
    Places::Descriptions news;
    unpack(answer, news, files);
    reading_.places.learn(std::move(news));
    for (const auto& [file, process] : files) {
      if (process.empty()) {
        files_.give_back(file);
      } else if (keep(file, process)) {
        ++read_by_crew_;
      }
    }
  }

  /// False if another has been quicker.
  bool keep(size_t file, const Packed& packed, const std::string& error = "") {
    std::optional<Process> process;
    if (!packed.empty()) process = unpack_process(packed);
    if (!files_.finish(file)) return false;
    read_[file] = std::move(process);
    errors_[file] = error;
    const std::lock_guard lock(progress_mutex_);
    if (options_.progress) options_.progress(++done_, files_.size());
    return true;
  }

  const Options& options_;
  const Reading reading_;
  WorkList files_;
  std::vector<std::optional<Process>> read_;
  std::vector<std::string> errors_;
  std::mutex progress_mutex_;
  size_t done_ = 0;
  size_t read_by_crew_ = 0;
};

}  // namespace

std::vector<Process> read_processes(const format::Run& run, const Options& options, Places& places,
                                    Result& result) {
  if (run.process_files.empty()) return {};
  Collection collection(run, options, places);
  collection.read();
  options.stage_done(fmt::format("read {} process files, {} of them on other ranks",
                                 run.process_files.size(), collection.read_by_crew()));
  return collection.take(result);
}

HiredReader::HiredReader(const Packed& terms, unsigned threads) : threads_(threads) {
  unpack(terms, run_, hirers_host_, before_replay_, bin_bytes_);
}

Packed HiredReader::read(const std::vector<size_t>& files) {
  const Reading reading = reading_of(run_, places_, before_replay_, bin_bytes_);
  const bool remote = format::host_name().view() != hirers_host_;
  const auto read_one = [&](size_t file) -> Packed {
    try {
      std::optional<Process> process = read_process(reading, run_.open(file), file);
      if (!process) return {};
      // Only its own host can see whether a process still runs, and salvage what it left in memory.
      const bool ours = remote && process->rank.host == hirers_host_;
      return ours && !process->rank.ended_normally ? Packed() : pack_process(*process);
    } catch (const std::exception&) {
      // The hirer may see what this host cannot, and otherwise meets the same error.
      return {};
    }
  };
  std::vector<ReadFile> answers(files.size());
  for_each_in_parallel(files.size(), threads_, [&](size_t i) {
    answers[i] = {files[i], read_one(files[i])};
  });
  Places::Descriptions news = places_.take_news();
  return pack(news, answers);
}

}  // namespace lagline::analysis
