#include "format/symbol_table.h"

#include "format/file_writer.h"
#include "format/layout.h"
#include "format/manifest.h"
#include "format/process_file.h"

namespace lagline::format {
namespace {

/// Ends a file of names; see SymbolTable::covered_files.
struct NamesCover {
  static constexpr auto kType = static_cast<RecordType>(100);
  uint64_t process_files = 0;

  void fields(auto&& visit) { visit(process_files); }
};

}  // namespace

const std::vector<Location>* SymbolTable::lookup(std::string_view module_key,
                                                 uint64_t offset) const {
  const auto module = modules_.find(module_key);
  if (module == modules_.end()) return nullptr;
  const auto address = module->second.find(offset);
  return address != module->second.end() ? &address->second : nullptr;
}

std::span<const Location> SymbolTable::find(std::string_view module_key, uint64_t offset) const {
  const std::vector<Location>* locations = lookup(module_key, offset);
  return locations != nullptr ? *locations : std::span<const Location>();
}

bool SymbolTable::contains(std::string_view module_key, uint64_t offset) const {
  return lookup(module_key, offset) != nullptr;
}

void SymbolTable::add(std::string_view module_key, uint64_t offset,
                      std::vector<Location> locations) {
  std::vector<Location>& known = modules_[std::string(module_key)][offset];
  if (!locations.empty()) known = std::move(locations);
}

void SymbolTable::merge(SymbolTable&& other) {
  for (auto& [key, addresses] : other.modules_) {
    for (auto& [offset, locations] : addresses) add(key, offset, std::move(locations));
  }
}

bool SymbolTable::load(const ProcessFile& file) {
  constexpr uint32_t kMaxInlineDepth = 256;
  file.read(Stream::catalog, [&](const RawRecord& raw) {
    if (const auto cover = raw.as<NamesCover>()) {
      covered_files_ = std::max<size_t>(covered_files_, cover->process_files);
    }
    const std::optional<Symbol> symbol = raw.as<Symbol>();
    if (!symbol || symbol->depth > kMaxInlineDepth) return;
    std::vector<Location>& known = modules_[std::string(symbol->module_key)][symbol->offset];
    if (symbol->function.empty() && symbol->file.empty()) return;
    // A second file may name the same address again, and then replaces all its locations.
    known.resize(std::min<size_t>(known.size(), symbol->depth));
    known.push_back({std::string(symbol->function), std::string(symbol->file), symbol->line});
  });
  return file.size_bytes() > 0 && file.damaged_blocks() == 0;
}

std::vector<uint8_t> SymbolTable::blocks() const {
  FileWriter writer;
  for (const auto& [key, addresses] : modules_) {
    for (const auto& [offset, locations] : addresses) {
      if (locations.empty()) writer.add(Stream::catalog, Symbol{key, offset});
      uint32_t depth = 0;
      for (const Location& at : locations) {
        writer.add(Stream::catalog, Symbol{key, offset, depth++, at.function, at.file, at.line});
      }
    }
  }
  writer.add(Stream::catalog, NamesCover{covered_files_});
  return writer.take_blocks();
}

void SymbolTable::save(const std::filesystem::path& path) const {
  // Readers of a live run must never meet half a file.
  const std::filesystem::path draft = path.parent_path() / draft_name(random_token()).c_str();
  try {
    append_to_file(draft, blocks());
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

}  // namespace lagline::format
