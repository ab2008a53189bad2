// The names of code addresses, as saved in a run.
#pragma once

#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace lagline::format {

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

  void add(std::string_view module_key, uint64_t offset, std::vector<Location> locations);
  void merge(SymbolTable&& other);

  /// Adds the names in a file. Returns false if part of it was damaged.
  bool load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path) const;

 private:
  const std::vector<Location>* lookup(std::string_view module_key, uint64_t offset) const;

  std::map<std::string, std::map<uint64_t, std::vector<Location>>, std::less<>> modules_;
};

}  // namespace lagline::format
