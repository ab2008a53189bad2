// The names of code addresses, as saved in a run.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace lagline::format {

class ProcessFile;

struct Location {
  /// Demangled, without parameters. Empty if unknown; so is `file`, and then `line` is 0.
  std::string function;
  std::string file;
  uint32_t line = 0;
};

class SymbolTable {
 public:
  /// Where the call that returns to `offset` stands, innermost inlined function first. Empty if
  /// the address has no name.
  std::span<const Location> find(std::string_view module_key, uint64_t offset) const;
  /// Whether the address has been looked up, with or without success.
  bool contains(std::string_view module_key, uint64_t offset) const;
  bool empty() const { return modules_.empty(); }
  bool has_module(std::string_view module_key) const { return modules_.contains(module_key); }

  /// If the run lacked no name once these were added and all its processes had ended: their number.
  size_t covered_files() const { return covered_files_; }
  void set_covered_files(size_t count) { covered_files_ = count; }

  void add(std::string_view module_key, uint64_t offset, std::vector<Location> locations);
  void merge(SymbolTable&& other);

  /// Adds the names in a file. Returns false if part of it was damaged.
  bool load(const ProcessFile& file);
  std::vector<uint8_t> blocks() const;
  void save(const std::filesystem::path& path) const;

  /// For sending it to another copy of this program.
  void carry(auto& parcel) { parcel(modules_, covered_files_); }

 private:
  const std::vector<Location>* lookup(std::string_view module_key, uint64_t offset) const;

  std::map<std::string, std::map<uint64_t, std::vector<Location>>, std::less<>> modules_;
  size_t covered_files_ = 0;
};

}  // namespace lagline::format
