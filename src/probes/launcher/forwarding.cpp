// Makes a launcher pass Lagline's variables on to ranks on other hosts.
//
// This runs inside the launcher, as it is loaded, because only there is its real command line
// known: it may be called from a script. Open MPI refuses a job that names variables both with -x
// and in mca_base_env_list, so ours must take the way that the user's take.
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "format/layout.h"
#include "probes/launcher/words.h"

namespace lagline::launcher {
namespace {

constexpr std::string_view kPreloadSetting = "LD_PRELOAD=";

const char* value_of(const char* variable) {
  const char* value = secure_getenv(variable);
  return value != nullptr ? value : "";
}

const char* copy_of(std::string_view text) {
  return printed("", "%.*s", static_cast<int>(text.size()), text.data());
}

class Forwarding {
 public:
  Forwarding(int count, char** words, const char* names) : words_(count, words), names_(names) {}

  void through_open_mpi(bool has_one_way, std::string_view prefix) {
    for (size_t at = words_.find({"x"}); at < words_.size(); at = words_.find({"x"}, at + 1)) {
      keep_guest_in_setting(at + 1);
    }
    if (has_one_way && extend_open_mpi_list(prefix)) return;
    if (has_one_way && words_.find({"app"}) < words_.size()) {
      // A file of programs voids the command line's -x. This is where a tuning file's are kept.
      setenv("OMPI_MCA_mca_base_env_list_internal", list_with_ours("", ';'), 0);
      return;
    }
    for (size_t at = words_.size(); at-- > 0;) {
      if (at > 0 && std::strcmp(words_[at], ":") != 0) continue;
      for_each_name([&](const char* name) {
        // From version 5 on, the first program's -x hold for all, and the first for a name
        // prevails.
        const bool given = has_x_option(name, at) || (!has_one_way && has_x_option(name, 0));
        if (!given) words_.insert(at + 1, {"-x", name});
      });
    }
  }

  /// It passes on everything unless it is told otherwise.
  void through_hydra() {
    for (size_t at = 0; (at = words_.find({"genv", "env"}, at + 1)) < words_.size();) {
      if (std::strcmp(words_[at + 1], "LD_PRELOAD") == 0) {
        words_.replace(at + 2, with_guest(words_[at + 2]));
      } else {
        keep_guest_in_setting(at + 1);
      }
    }
    const auto is_sparing = [](const char* variable) {
      return !is_one_of(value_of(variable), {"", "all"});
    };
    if (!is_told_to_spare() && !is_sparing("HYDRA_ENV") && !is_sparing("I_MPI_HYDRA_ENV")) return;
    for_each_name([&](const char* name) {
      if (!is_set_for_hydra(name)) words_.insert(1, {"-genv", name, value_of(name)});
    });
    // Intel's then keeps its id for the launch to itself.
    words_.insert(1,
                  {"-genv", format::kForwardedByVariable, value_of(format::kForwardedByVariable)});
  }

  /// So does the mpiexec of HPE's PALS.
  void through_pals() {
    for (size_t at = 0; (at = words_.find({"genv", "env"}, at + 1)) < words_.size();)
      keep_guest_in_setting(at + 1);
    if (!is_told_to_spare()) return;
    for_each_name([&](const char* name) {
      words_.insert(1, {"--env", printed(name, "%s=%s", name, value_of(name))});
    });
  }

  /// So does Flux, whose rules apply in turn. A bare name brings back what an earlier one removed.
  void through_flux() {
    if (!is_one_of(words_[1], {"run", "submit"})) return;
    words_.set_first_option(2);
    size_t end = 0;
    for (size_t at = 1;
         (at = words_.find({"env", "env-remove", "env-file"}, at + 1)) < words_.size();) {
      const bool holds_value = std::strchr(words_[at], '=') != nullptr;
      keep_guest_in_setting(holds_value ? at : at + 1, holds_value ? "--env=" : "");
      end = at + (holds_value ? 1 : 2);
    }
    if (end == 0) return;
    for_each_name(
        [&](const char* name) { words_.insert(end, {printed("--env=", "--env=%s", name)}); });
  }

  /// So does srun. `sbatch --export=NONE` tells it otherwise through a variable.
  void through_srun() {
    for (const char* variable : {"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"}) {
      if (*value_of(variable) != '\0') setenv(variable, exports_with_ours(value_of(variable)), 1);
    }
    for (size_t at = 0; (at = words_.find({"export"}, at + 1)) < words_.size();) {
      const char* equals = std::strchr(words_[at], '=');
      if (equals != nullptr) {
        words_.replace(at, printed(words_[at], "--export=%s", exports_with_ours(equals + 1)));
      } else {
        words_.replace(at + 1, exports_with_ours(words_[at + 1]));
      }
    }
  }

  void apply() const { words_.apply(); }

 private:
  void for_each_name(const auto& visit) const {
    for (std::string_view list = names_; !list.empty(); list = format::after(list, ",")) {
      const char* name = copy_of(format::before(list, ','));
      if (secure_getenv(name) != nullptr) visit(name);
    }
  }

  /// Ours come first, so that the user's own settings prevail.
  const char* list_with_ours(const char* list, char separator) const {
    if (const char* preload = std::strstr(list, kPreloadSetting.data())) {
      const char* value = preload + kPreloadSetting.size();
      list = printed(list, "%.*s%s", static_cast<int>(value - list), list, with_guest(value));
    }
    for_each_name([&](const char* name) {
      list = *list != '\0' ? printed(list, "%s%c%s", name, separator, list) : name;
    });
    return list;
  }

  const char* exports_with_ours(const char* list) const {
    if (strcasecmp(list, "NONE") == 0) return list_with_ours("", ',');
    if (strcasecmp(list, "ALL") == 0) return list;
    if (strncasecmp(list, "ALL,", 4) != 0) return list_with_ours(list, ',');
    return printed(list, "ALL,%s", list_with_ours(list + 4, ','));
  }

  /// The injected library, and then these.
  static const char* with_guest(const char* libraries) {
    const std::string_view preloaded = value_of("LD_PRELOAD");
    constexpr std::string_view kGuest = "liblagline.so";
    const size_t found = preloaded.find(kGuest);
    if (found == std::string_view::npos || std::strstr(libraries, kGuest.data()) != nullptr) {
      return libraries;
    }
    const size_t start = preloaded.find_last_of(": ", found) + 1;
    return printed(libraries, "%.*s:%s", static_cast<int>(found + kGuest.size() - start),
                   preloaded.data() + start, libraries);
  }

  void keep_guest_in_setting(size_t at, const char* option = "") {
    const char* word = words_[at];
    const format::Text<32> start("%s%s", option, kPreloadSetting.data());
    if (!std::string_view(word).starts_with(start.view())) return;
    words_.replace(at,
                   printed(word, "%s%s", start.c_str(), with_guest(word + start.view().size())));
  }

  bool is_told_to_spare() const {
    return words_.find({"genvnone", "genvlist", "envnone", "envlist"}) < words_.size();
  }

  bool has_x_option(std::string_view name, size_t after) const {
    for (size_t at = after + 1; at < words_.size(); ++at) {
      if (std::strcmp(words_[at], ":") == 0) break;
      const bool names_it =
          std::strcmp(words_[at], "-x") == 0 && format::before(words_[at + 1], '=') == name;
      if (names_it && words_.is_option(at)) return true;
    }
    return false;
  }

  bool is_set_for_hydra(std::string_view name) const {
    for (size_t at = 0; (at = words_.find({"genv"}, at + 1)) < words_.size();) {
      if (format::before(words_[at + 1], '=') == name) return true;
    }
    return false;
  }

  /// Where the value of one of Open MPI's parameters stands on the command line, or else size().
  size_t place_of_parameter(const char* name) const {
    for (size_t at = 0; (at = words_.find({"mca", "gmca"}, at + 1)) < words_.size();) {
      if (std::strcmp(words_[at + 1], name) == 0) return at + 2;
    }
    return words_.size();
  }

  static const char* parameter_in_file(const char* path, std::string_view name) {
    char buffer[16384];
    for (std::string_view text = format::read_start(path, buffer); !text.empty();
         text = format::after(text, "\n")) {
      const std::string_view line = trimmed(format::before(text, '\n'));
      if (trimmed(format::before(line, '=')) == name)
        return copy_of(trimmed(format::after(line, "=")));
    }
    return "";
  }

  static std::string_view trimmed(std::string_view text) {
    const auto is_padding = [](char letter) { return std::strchr(" \t\"", letter) != nullptr; };
    while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
    while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
    return text;
  }

  /// From the first place that Open MPI looks in which has it.
  const char* parameter(const char* name, std::string_view prefix) const {
    const char* value = words_[place_of_parameter(name)];
    if (*value == '\0') value = value_of(format::Text<64>("OMPI_MCA_%s", name).c_str());
    for (const char* path : {words_[words_.find({"tune", "am"}) + 1],
                             printed("", "%s/.openmpi/mca-params.conf", value_of("HOME")),
                             printed("", "%s/etc/openmpi-mca-params.conf", copy_of(prefix)),
                             prefix == "/usr" ? "/etc/openmpi/openmpi-mca-params.conf" : ""}) {
      if (*value == '\0') value = parameter_in_file(path, name);
    }
    return value;
  }

  /// Returns false if the user has no such list.
  bool extend_open_mpi_list(std::string_view prefix) {
    const char* list = parameter("mca_base_env_list", prefix);
    if (*list == '\0') return false;
    const char separator = *parameter("mca_base_env_list_delimiter", prefix);
    list = list_with_ours(list, separator != '\0' ? separator : ';');
    const size_t at = place_of_parameter("mca_base_env_list");
    at < words_.size() ? words_.replace(at, list)
                       : void(setenv("OMPI_MCA_mca_base_env_list", list, 1));
    return true;
  }

  Words words_;
  const char* names_;
};

[[gnu::constructor(101)]] void forward_settings(int count, char** words) {
  const char* names = value_of(format::kForwardVariable);
  if (*names == '\0' || count < 2) return;
  const int callers_errno = errno;
  char path[1024] = {};
  const char* slash =
      readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? std::strrchr(path, '/') : nullptr;
  errno = callers_errno;
  const std::string_view program = slash != nullptr ? slash + 1 : "";
  // Open MPI 5's mpirun becomes prterun, which is one of several names of its program.
  const bool open_mpi_5 = std::strcmp(program_invocation_short_name, "prterun") == 0;
  const bool pals = program == "mpiexec" && std::strstr(path, "/pals/") != nullptr;
  if (!open_mpi_5 && !pals && !is_one_of(program, {"orterun", "mpiexec.hydra", "srun", "flux"}))
    return;

  // The launcher may be about to be loaded again, under the same pid.
  const format::Text<16> pid("%d", getpid());
  if (pid.view() == value_of(format::kForwardedByVariable) ||
      setenv(format::kForwardedByVariable, pid.c_str(), 1) != 0)
    return;
  Forwarding forwarding(count, words, names);
  if (pals) {
    forwarding.through_pals();
  } else if (program == "flux") {
    forwarding.through_flux();
  } else if (program == "srun") {
    forwarding.through_srun();
  } else if (program == "mpiexec.hydra") {
    forwarding.through_hydra();
  } else {
    const std::string_view folder(path, slash - path);
    forwarding.through_open_mpi(!open_mpi_5,
                                {path, folder.ends_with("/bin") ? folder.size() - 4 : 0});
  }
  forwarding.apply();
  errno = callers_errno;
}

}  // namespace
}  // namespace lagline::launcher
