#include "symbols/module_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <optional>

#include "format/module_key.h"
#include "symbols/function_name.h"

namespace lagline::symbols {
namespace {

using format::Location;

/// Whether any file lies where elfutils looks for this one's debug file. `link` may be null.
bool has_candidate(const char* file, const char* link) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (const fs::path& path : {fs::path(file), fs::canonical(file, ignored)}) {
    const fs::path folder = path.parent_path(), all = "/usr/lib/debug";
    std::vector<fs::path> places{folder, folder / ".debug", folder / ".dwz", all, all / ".dwz"};
    const std::string text = folder.string();
    for (size_t slash = text.find('/'); slash != text.npos; slash = text.find('/', slash + 1))
      places.push_back(all / text.substr(slash + 1));
    const fs::path wanted = link != nullptr ? link : path.filename().string() + ".debug";
    for (const fs::path& place : places) {
      for (const fs::path& each : {wanted, wanted.filename(), path.filename()}) {
        if (fs::exists(place / each, ignored) && !fs::equivalent(place / each, path, ignored))
          return true;
      }
    }
  }
  return false;
}

/// Where elfutils finds no debug file it loads its web client, with some thirty libraries, which
/// doubles the time of a short job's summary. So it searches only if there is something to find.
int find_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                    const char* file, const char* link, GElf_Word checksum, char** found) {
  const int descriptor =
      dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);
  if (descriptor >= 0 || file == nullptr) return descriptor;
  return has_candidate(file, link)
             ? dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found)
             : -1;
}

Dwfl* begin_session() {
  // With this set, elfutils would ask servers for debug files while the job holds its nodes.
  unsetenv("DEBUGINFOD_URLS");
  static const Dwfl_Callbacks callbacks{.find_elf = dwfl_build_id_find_elf,
                                        .find_debuginfo = find_debug_file,
                                        .section_address = dwfl_offline_section_address};
  return dwfl_begin(&callbacks);
}

/// Clang writes no .debug_aranges, and then the units have to be searched.
std::optional<Dwarf_Die> unit_at(Dwarf* dwarf, Dwarf_Addr pc) {
  Dwarf_Die unit;
  if (dwarf_addrdie(dwarf, pc, &unit) != nullptr && dwarf_haspc(&unit, pc) == 1) return unit;
  for (Dwarf_CU* cu = nullptr;
       dwarf_get_units(dwarf, cu, &cu, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (dwarf_haspc(&unit, pc) == 1) return unit;
  }
  return std::nullopt;
}

/// Adds the function that holds `pc` and those inlined into it there, outermost first.
bool find_functions(Dwarf_Die parent, Dwarf_Addr pc, int depth, std::vector<Dwarf_Die>& found) {
  constexpr int kMaxDepth = 200;
  Dwarf_Die die;
  for (int end = dwarf_child(&parent, &die); end == 0 && depth < kMaxDepth;
       end = dwarf_siblingof(&die, &die)) {
    const int tag = dwarf_tag(&die);
    const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
    if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&die, pc) == 1) {
      if (is_function) found.push_back(die);
      find_functions(die, pc, depth + 1, found);
      return true;
    }
    // Lambdas, contained procedures and OpenMP bodies stand within code that does not hold them.
    const bool may_hold_functions = tag == DW_TAG_namespace || tag == DW_TAG_module ||
                                    tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                                    tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
    if (may_hold_functions && found.empty() && find_functions(die, pc, depth + 1, found))
      return true;
  }
  return false;
}

std::string text_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute value;
  const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
  return text != nullptr ? text : "";
}

Dwarf_Word number_of(Dwarf_Die& die, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(&die, attribute, &value), &number);
  return number;
}

std::string name_of(Dwarf_Die& function) {
  const std::string symbol = text_of(function, DW_AT_linkage_name);
  return symbol.starts_with("_Z") ? function_name(symbol) : text_of(function, DW_AT_name);
}

Location at_line(const char* file, uint64_t line) {
  return file != nullptr && line > 0 ? Location{"", file, static_cast<uint32_t>(line)} : Location{};
}

std::vector<Location> locate_in_dwarf(Dwarf* dwarf, Dwarf_Addr pc) {
  std::optional<Dwarf_Die> unit = dwarf != nullptr ? unit_at(dwarf, pc) : std::nullopt;
  if (!unit) return {};
  std::vector<Location> locations(1);
  int line = 0;
  if (Dwarf_Line* row = dwarf_getsrc_die(&*unit, pc);
      row != nullptr && dwarf_lineno(row, &line) == 0) {
    locations[0] = at_line(dwarf_linesrc(row, nullptr, nullptr), line);
  }
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&*unit, &files, nullptr);

  std::vector<Dwarf_Die> functions;
  find_functions(*unit, pc, 0, functions);
  for (size_t i = functions.size(); i-- > 0;) {
    locations.back().function = name_of(functions[i]);
    if (i == 0) break;
    const char* file =
        dwarf_filesrc(files, number_of(functions[i], DW_AT_call_file), nullptr, nullptr);
    locations.push_back(at_line(file, number_of(functions[i], DW_AT_call_line)));
  }
  return locations;
}

/// Nearly every path passes through these. Where their debug files are installed, unpacking them
/// takes longer than all else at a small job's end, for lines that no user can change.
bool is_part_of_libc(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libc.so") || name.starts_with("libc-2.") || name.starts_with("ld-linux");
}

}  // namespace

ModuleFile::ModuleFile(const std::string& path)
    : session_(begin_session(), dwfl_end), names_only_(is_part_of_libc(path)) {
  struct stat status {};
  if (!session_ || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  module_ = dwfl_report_elf(session_.get(), "module", path.c_str(), -1, 0, true);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (module_ == nullptr || dwfl_module_getelf(module_, &bias_) == nullptr) return;
  const unsigned char* build_id = nullptr;
  GElf_Addr address = 0;
  const size_t size = std::max(dwfl_module_build_id(module_, &build_id, &address), 0);
  key_ = format::module_key({build_id, size}, status.st_size, status.st_mtime).view();
}

std::vector<Location> ModuleFile::locate(uint64_t offset) const {
  if (key_.empty() || offset == 0) return {};
  const Dwarf_Addr pc = bias_ + offset - 1;
  Dwarf_Addr dwarf_bias = 0;
  Dwarf* dwarf = names_only_ ? nullptr : dwfl_module_getdwarf(module_, &dwarf_bias);
  std::vector<Location> locations = locate_in_dwarf(dwarf, pc - dwarf_bias);

  if (!symbols_) symbols_.emplace(module_);
  if (const char* name = symbols_->name_at(pc)) {
    if (locations.empty()) locations.emplace_back();
    // A C++ symbol has its namespaces, which DWARF leaves out for a function with internal linkage.
    std::string& function = locations.back().function;
    if (function.empty() || std::string_view(name).starts_with("_Z"))
      function = function_name(name);
  }
  if (locations.size() == 1 && locations[0].function.empty() && locations[0].file.empty())
    return {};
  return locations;
}

}  // namespace lagline::symbols
