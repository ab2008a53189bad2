#include "format/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "format/catalog.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "format/mapped_file.h"
#include "format/system_files.h"

namespace lagline::format {
namespace {

namespace fs = std::filesystem;

/// The value on the line that begins with `key`. A manifest that an editor saved is read too.
std::string_view manifest_value(std::string_view text, const std::string& key) {
  return before(before(after(text, key + " "), '\n'), '\r');
}

void check_is_run(const fs::path& folder) {
  const char* remedy = "give the folder that `lagline run` wrote";
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (status.type() == fs::file_type::not_found) {
    throw std::runtime_error(fmt::format("{} does not exist; {}", folder.string(), remedy));
  }
  if (!error && fs::is_regular_file(status)) return;
  if (!error && !fs::is_directory(status)) {
    throw std::runtime_error(fmt::format("{} is a file, not a run; {}", folder.string(), remedy));
  }
  if (!error && !fs::exists(folder / kManifestFile, error) && !error) {
    throw std::runtime_error(
        fmt::format("{} is not a run: it has no {}; {}", folder.string(), kManifestFile, remedy));
  }
  if (error) {
    throw std::runtime_error(
        fmt::format("cannot read {}: {}; check its permissions", folder.string(), error.message()));
  }
}

void list_folder(Run& run) {
  for (const fs::directory_entry& entry : fs::directory_iterator(run.folder)) {
    const fs::path name = entry.path().filename();
    const bool is_left_out = run.links == Links::leave_out && entry.is_symlink();
    if (is_left_out && name == kManifestFile) {
      throw std::runtime_error(fmt::format(
          "{} is a symbolic link, which is not followed; copy the run with `cp -rL` first",
          entry.path().string()));
    }
    if (is_run_file(name)) (is_left_out ? run.links_left_out : run.file_names).push_back(name);
  }
  std::sort(run.file_names.begin(), run.file_names.end());
}

void list_pack(Run& run) {
  const PackIndex& pack = run.pack.emplace(read_pack_index(run.folder));
  if (pack.manifests.size() > 1) {
    throw std::runtime_error(fmt::format("{} holds {} runs; unpack it with `tar xf`",
                                         run.folder.string(), pack.manifests.size()));
  }
  for (const auto& [name, extent] : pack.members) {
    if (is_run_file(name)) run.file_names.push_back(name);
  }
  if (run.file_names.empty() && !pack.members.contains(kManifestFile)) {
    throw std::runtime_error(fmt::format(
        "{} is a file, not a run or its pack; give what `lagline run` or `lagline pack` wrote",
        run.folder.string()));
  }
  const auto is_process = [](const std::string& name) { return name.ends_with(kProcessSuffix); };
  if (pack.damaged && std::none_of(run.file_names.begin(), run.file_names.end(), is_process)) {
    throw std::runtime_error(
        fmt::format("{} is damaged or cut short, and no process is left in it; copy it again",
                    run.folder.string()));
  }
  run.damaged = pack.damaged;
}

void read_command_file(Run& run) {
  const ProcessFile file(run.map(kCommandFile));
  const Catalog catalog = read_catalog(file);
  if (catalog.exit) run.exit = catalog.exit;
  run.notes.assign(catalog.notes.begin(), catalog.notes.end());
  run.damaged = run.damaged || file.damaged_blocks() > 0 || file.size_bytes() == 0;
}

/// Stands in for a damaged manifest: second 0 is then the first process's start.
Manifest manifest_from_processes(const Run& run) {
  Manifest manifest;
  for (const fs::path& file : run.process_files) {
    ProcessFile(run.map(file.filename())).read_first_block([&](const RawRecord& raw) {
      const std::optional<Process> process = raw.as<Process>();
      if (!process) return;
      const auto start_ns =
          static_cast<int64_t>(uint64_t{0} + process->start + process->unix_offset_ns);
      if (manifest.start_unix_ns != 0 && manifest.start_unix_ns <= start_ns) return;
      manifest.start_unix_ns = start_ns;
      manifest.program = fs::path(process->executable).filename();
    });
  }
  return manifest;
}

void correct_clock(const Run& run, ProcessFile& file) {
  const std::vector<HostClock>& hosts = run.clocks.hosts;
  auto clock = hosts.end();
  uint64_t to_run_ns = 0;
  file.read_first_block([&](const RawRecord& raw) {
    const std::optional<Process> process = raw.as<Process>();
    if (!process) return;
    clock = std::partition_point(hosts.begin(), hosts.end(),
                                 [&](const HostClock& each) { return each.host < process->host; });
    if (clock != hosts.end() && clock->host != process->host) clock = hosts.end();
    // Unsigned, so that a forged offset wraps.
    to_run_ns = uint64_t{0} + process->unix_offset_ns - run.manifest.start_unix_ns;
  });
  if (clock == hosts.end()) return;
  static constexpr double kLimitNs = 2e18;
  const std::vector<ClockMap::Knot>& knots = clock->to_run.knots;
  std::vector<int64_t> bends_ns;
  for (size_t i = 1; i + 1 < knots.size(); ++i) {
    const uint64_t own_ns = std::llround(std::clamp(knots[i].from_s * 1e9, -kLimitNs, kLimitNs));
    bends_ns.push_back(static_cast<int64_t>(own_ns - to_run_ns));
  }
  const auto corrected_ns = [&](int64_t monotonic_ns) {
    const double own_s = static_cast<int64_t>(monotonic_ns + to_run_ns) * 1e-9;
    const double change_ns = (clock->to_run(own_s) - own_s) * 1e9;
    return monotonic_ns + std::llround(std::clamp(change_ns, -kLimitNs, kLimitNs));
  };
  file.correct_clock(corrected_ns, bends_ns);
}

}  // namespace

std::optional<Manifest> read_manifest(const Run& run) {
  if (run.pack && !run.pack->members.contains(kManifestFile)) return std::nullopt;
  const std::shared_ptr<const MappedFile> file = run.map(kManifestFile);
  const std::string_view text = file->text().substr(0, 4096);
  const int64_t version = number_at(manifest_value(text, "lagline-run"));
  if (version > kVersion) {
    throw std::runtime_error(
        fmt::format("{} has format {}, and this Lagline reads up to {}; use a newer Lagline",
                    run.folder.string(), version, kVersion));
  }
  Manifest manifest{static_cast<int>(version),
                    std::string(manifest_value(text, "\njob")),
                    std::string(manifest_value(text, "\nprogram")),
                    number_at(manifest_value(text, "\nstart-unix-ns")),
                    std::string(manifest_value(text, "\nhost")),
                    std::string(manifest_value(text, "\nlabel")),
                    std::string(manifest_value(text, "\nscheduler-job"))};
  const int64_t check = number_at(manifest_value(text, "\ncheck"));
  if (version < 1 ||
      check != manifest_checksum(manifest.job, manifest.program, manifest.start_unix_ns)) {
    return std::nullopt;
  }
  return manifest;
}

std::shared_ptr<const MappedFile> Run::map(const std::string& name) const {
  return pack ? std::make_shared<MappedFile>(folder, pack->members.at(name))
              : std::make_shared<MappedFile>(folder / name, Extent{}, links);
}

ProcessFile Run::open(size_t file) const {
  const fs::path& path = process_files[file];
  ProcessFile opened = pack ? ProcessFile(map(path.filename())) : open_process(path);
  if (!clocks.hosts.empty()) correct_clock(*this, opened);
  return opened;
}

Run open_run(const fs::path& folder, Links links) {
  check_is_run(folder);
  Run run{.folder = folder, .links = links};
  fs::is_directory(folder) ? list_folder(run) : list_pack(run);
  const std::optional<Manifest> manifest = read_manifest(run);
  run.damaged = run.damaged || !manifest;
  for (const std::string& name : run.file_names) {
    if (name.ends_with(kProcessSuffix)) {
      run.process_files.push_back(folder / name);
    } else if (name == kCommandFile) {
      read_command_file(run);
    } else if (!is_hang_report(name)) {
      run.damaged = !run.symbols.load(ProcessFile(run.map(name))) || run.damaged;
    }
  }
  run.manifest = manifest ? *manifest : manifest_from_processes(run);
  return run;
}

bool is_hang_report(std::string_view name) {
  return name.starts_with(kHangPrefix) &&
         name == fmt::format("{}{}.txt", kHangPrefix, number_at(after(name, kHangPrefix)));
}

/// Copies made on macOS add a "._NAME" beside each file.
bool is_run_file(const fs::path& name) {
  return !name.string().starts_with('.') &&
         (name.extension() == kProcessSuffix || name.extension() == kSymbolSuffix ||
          name == kCommandFile || is_hang_report(name.native()));
}

bool holds_records(const fs::path& path) try {
  if (!fs::is_regular_file(path)) return false;
  const fs::path file = fs::canonical(path);
  if (file.filename() == kManifestFile || is_run_file(file.filename())) {
    return fs::exists(file.parent_path() / kManifestFile);
  }
  return !read_pack_index(file).manifests.empty();
} catch (const std::system_error&) {
  return false;
}

std::string text_of(const Manifest& manifest) {
  std::string text = manifest_text(manifest.job.c_str(), manifest.program.c_str(),
                                   manifest.start_unix_ns, manifest.host.c_str())
                         .c_str();
  for (const auto& [key, value] :
       {std::pair("label", manifest.label), {"scheduler-job", manifest.job_id}}) {
    const std::string line =
        value.substr(0, std::min(value.find_first_of("\n\r\t"), kLongestLabel));
    if (!line.empty()) text += fmt::format("{} {}\n", key, line);
  }
  return text;
}

Manifest create_run(const fs::path& folder, const Manifest& manifest) {
  fs::create_directories(folder);
  const int error = write_manifest(folder.c_str(), text_of(manifest));
  if (error != 0) throw std::system_error(error, std::generic_category(), folder.string());
  // Where a file system has no links, another rank may still be writing it.
  for (int attempt = 0; attempt < 10; ++attempt) {
    if (const std::optional<Manifest> found = read_manifest({.folder = folder})) return *found;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return {};
}

fs::path make_run(const fs::path& folder, std::string_view manifest) {
  const std::string name = folder.filename();
  const std::string stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  const std::string_view digits = std::string_view(name).substr(stem.size());
  fs::path place = folder;
  for (int64_t number = number_at(digits) + 1;; ++number) {
    fs::create_directories(place);
    const int error = write_manifest(place.c_str(), manifest);
    if (error != 0) throw std::system_error(error, std::generic_category(), place.string());
    const std::optional<Manifest> found = read_manifest({.folder = place});
    if (!found || found->job == manifest_value(manifest, "\njob")) return place;
    place.replace_filename(fmt::format("{}{:04}", digits.empty() ? stem + '-' : stem, number));
  }
}

fs::path new_symbol_file(const fs::path& folder) {
  return folder / fmt::format("{:016x}{}", random_token(), kSymbolSuffix);
}

}  // namespace lagline::format
