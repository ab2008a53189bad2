#include "format/symbol_table.h"

#include "format/file_writer.h"
#include "format/layout.h"
#include "format/process_file.h"

namespace lagline::format {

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

bool SymbolTable::load(const std::filesystem::path& path) {
  constexpr uint32_t kMaxInlineDepth = 256;
  const ProcessFile file(path);
  file.read(Stream::catalog, [&](const RawRecord& raw) {
    const std::optional<Symbol> symbol = raw.as<Symbol>();
    if (!symbol || symbol->depth > kMaxInlineDepth) return;
    std::vector<Location>& known = modules_[std::string(symbol->module_key)][symbol->offset];
    if (symbol->function.empty() && symbol->file.empty()) return;
    // A second file may name the same address again, and then replaces all its locations.
    known.resize(std::min<size_t>(known.size(), symbol->depth));
    known.push_back({std::string(symbol->function), std::string(symbol->file), symbol->line});
  });
  return file.damaged_blocks() == 0;
}

void SymbolTable::save(const std::filesystem::path& path) const {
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
  // Readers of a live run must never meet half a file.
  const std::filesystem::path draft = path.parent_path() / (kDraftPrefix + path.stem().string());
  try {
    writer.append_to(draft);
    std::filesystem::rename(draft, path);
  } catch (const std::system_error&) {
    std::error_code ignored;
    std::filesystem::remove(draft, ignored);
    throw;
  }
}

}  // namespace lagline::format
