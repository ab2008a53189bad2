#include "format/run.h"

#include <fmt/format.h>

#include <algorithm>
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

void read_command_file(Run& run, const fs::path& path) {
  const ProcessFile file(path);
  const Catalog catalog = read_catalog(file);
  if (catalog.exit) run.exit = catalog.exit;
  run.notes.assign(catalog.notes.begin(), catalog.notes.end());
  run.damaged = run.damaged || file.damaged_blocks() > 0 || file.size_bytes() == 0;
}

/// Stands in for a damaged manifest: second 0 is then the first process's start.
Manifest manifest_from_processes(const std::vector<fs::path>& files) {
  Manifest manifest;
  for (const fs::path& file : files) {
    ProcessFile(file).read_first_block([&](const RawRecord& raw) {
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

/// Nothing if it is damaged.
std::optional<Manifest> read_manifest(const fs::path& folder) {
  const fs::path path = folder / kManifestFile;
  const MappedFile file(path);
  const std::string_view text(reinterpret_cast<const char*>(file.bytes().data()),
                              std::min<size_t>(file.bytes().size(), 4096));
  const int64_t version = number_at(manifest_value(text, "lagline-run"));
  if (version > kVersion) {
    throw std::runtime_error(
        fmt::format("{} has format {}, and this Lagline reads up to {}; use a newer Lagline",
                    folder.string(), version, kVersion));
  }
  Manifest manifest{static_cast<int>(version), std::string(manifest_value(text, "\njob")),
                    std::string(manifest_value(text, "\nprogram")),
                    number_at(manifest_value(text, "\nstart-unix-ns"))};
  const int64_t check = number_at(manifest_value(text, "\ncheck"));
  if (version < 1 ||
      check != manifest_checksum(manifest.job, manifest.program, manifest.start_unix_ns)) {
    return std::nullopt;
  }
  return manifest;
}

}  // namespace

ProcessFile Run::open(size_t file) const { return open_process(process_files[file]); }

Run open_run(const fs::path& folder) {
  check_is_run(folder);
  const std::optional<Manifest> manifest = read_manifest(folder);
  Run run{.folder = folder, .damaged = !manifest};
  std::vector<fs::path> paths(fs::directory_iterator(folder), {});
  std::sort(paths.begin(), paths.end());
  for (const fs::path& path : paths) {
    // Copies made on macOS add a "._NAME" beside each file.
    if (path.filename().string().starts_with('.')) continue;
    if (path.extension() == kProcessSuffix) {
      run.process_files.push_back(path);
    } else if (path.extension() == kSymbolSuffix) {
      run.damaged = !run.symbols.load(path) || run.damaged;
    } else if (path.filename() == kCommandFile) {
      read_command_file(run, path);
    }
  }
  run.manifest = manifest ? *manifest : manifest_from_processes(run.process_files);
  return run;
}

Manifest create_run(const fs::path& folder, const Manifest& manifest) {
  fs::create_directories(folder);
  const int error = write_manifest(folder.c_str(), manifest.job.c_str(), manifest.program.c_str(),
                                   manifest.start_unix_ns);
  if (error != 0) throw std::system_error(error, std::generic_category(), folder.string());
  // Where a file system has no links, another rank may still be writing it.
  for (int attempt = 0; attempt < 10; ++attempt) {
    if (const std::optional<Manifest> found = read_manifest(folder)) return *found;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return {};
}

fs::path new_symbol_file(const fs::path& folder) {
  return folder / fmt::format("{:016x}{}", random_token(), kSymbolSuffix);
}

}  // namespace lagline::format
