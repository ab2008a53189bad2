#include "cli/mpi_mailbox.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <climits>
#include <cstdlib>

namespace lagline::cli {
namespace {

// The same in Open MPI's ABI and in MPICH's.
constexpr int kMpiThreadSerialized = 2;
constexpr int kLetterTag = 1;

/// Room for a status of either.
struct MpiStatus {
  alignas(8) int words[8];
};

/// The names of the libraries that can talk to the launcher, by the interface that it offers.
std::vector<std::string> mpi_library_names() {
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (is_set("OMPI_COMM_WORLD_RANK")) return {"libmpi.so.40"};
  if (is_set("PMI_RANK")) return {"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"};
  if (is_set("PMIX_RANK")) return {"libmpi.so.40"};
  throw std::runtime_error(
      "the launcher offers neither PMI nor PMIx (for srun, add --mpi=pmix or --mpi=pmi2)");
}

void* open_mpi_library(const std::filesystem::path& launcher_program) {
  // Open MPI's plugins look for its symbols in the global scope.
  constexpr int kMode = RTLD_LAZY | RTLD_GLOBAL;
  if (const char* chosen = std::getenv("LAGLINE_MPI_LIBRARY"); chosen != nullptr && *chosen != 0) {
    if (void* library = dlopen(chosen, kMode)) return library;
    throw std::runtime_error(fmt::format("LAGLINE_MPI_LIBRARY: {}", dlerror()));
  }
  const std::vector<std::string> names = mpi_library_names();
  std::vector<std::filesystem::path> folders;
  // The system's folders are the loader's to search, after LD_LIBRARY_PATH.
  const std::filesystem::path prefix = launcher_program.parent_path().parent_path();
  if (!prefix.empty() && prefix != "/usr") folders = {prefix / "lib", prefix / "lib64"};
  folders.emplace_back();
  for (const std::filesystem::path& folder : folders) {
    for (const std::string& name : names) {
      if (void* library = dlopen((folder / name).c_str(), kMode)) return library;
    }
  }
  throw std::runtime_error(fmt::format(
      "{} was not found (load MPI's module, or set LAGLINE_MPI_LIBRARY to its path)", names[0]));
}

}  // namespace

/// Handles are pointers in Open MPI and ints in MPICH. Either is passed in one register.
struct MpiMailbox::Library {
  explicit Library(void* opened) : library(opened) {
    if (dlsym(library, "ompi_mpi_comm_world") != nullptr) {
      world = reinterpret_cast<Handle>(symbol("ompi_mpi_comm_world"));
      byte = reinterpret_cast<Handle>(symbol("ompi_mpi_byte"));
      errors_return = reinterpret_cast<Handle>(symbol("ompi_mpi_errors_return"));
      any_source = -1;
      status_source_at = 0;
    } else if (dlsym(library, "MPIR_Dup_fn") == nullptr) {
      throw std::runtime_error("the MPI library has neither Open MPI's ABI nor MPICH's");
    }
  }

  void* symbol(const char* name) {
    void*& address = symbols[name];
    if (address == nullptr) address = dlsym(library, name);
    if (address == nullptr)
      throw std::runtime_error(fmt::format("the MPI library has no {}", name));
    return address;
  }

  template <class... Arguments>
  void call(const char* name, Arguments... arguments) {
    const int error = reinterpret_cast<int (*)(Arguments...)>(symbol(name))(arguments...);
    if (error != 0) throw std::runtime_error(fmt::format("{} failed with error {}", name, error));
  }

  void* library;
  std::map<std::string_view, void*> symbols;
  // As in MPICH, and in the MPIs that share its ABI.
  Handle world = 0x44000000;
  Handle byte = 0x4c00010d;
  Handle errors_return = 0x54000001;
  int any_source = -2;
  int status_source_at = 2;
};

MpiMailbox::MpiMailbox(const std::filesystem::path& launcher_program)
    : mpi_(std::make_unique<Library>(open_mpi_library(launcher_program))) {
  int provided = 0;
  mpi_->call("MPI_Init_thread", static_cast<int*>(nullptr), static_cast<char***>(nullptr),
             kMpiThreadSerialized, &provided);
  if (provided < kMpiThreadSerialized) throw std::runtime_error("this MPI forbids threads");
  mpi_->call("MPI_Comm_set_errhandler", mpi_->world, mpi_->errors_return);
  mpi_->call("MPI_Comm_rank", mpi_->world, &rank_);
  mpi_->call("MPI_Comm_size", mpi_->world, &size_);
}

MpiMailbox::~MpiMailbox() = default;

void MpiMailbox::send(int to, std::shared_ptr<const analysis::Packed> content) {
  if (content->size() > INT_MAX) throw std::runtime_error("a message is too large for MPI");
  const std::lock_guard lock(mutex_);
  Outgoing letter{std::move(content)};
  mpi_->call("MPI_Isend", letter.content->data(), static_cast<int>(letter.content->size()),
             mpi_->byte, to, kLetterTag, mpi_->world, &letter.request);
  outgoing_.push_back(std::move(letter));
}

bool MpiMailbox::is_complete(Handle& request) {
  int complete = 0;
  MpiStatus status{};
  mpi_->call("MPI_Test", &request, &complete, &status);
  return complete != 0;
}

void MpiMailbox::begin_receiving() {
  int arrived = 0;
  MpiStatus status{};
  mpi_->call("MPI_Iprobe", mpi_->any_source, kLetterTag, mpi_->world, &arrived, &status);
  if (arrived == 0) return;
  int bytes = 0;
  mpi_->call("MPI_Get_count", &status, mpi_->byte, &bytes);
  const int from = status.words[mpi_->status_source_at];
  Incoming letter{analysis::Packed(bytes)};
  mpi_->call("MPI_Irecv", letter.content.data(), bytes, mpi_->byte, from, kLetterTag, mpi_->world,
             &letter.request);
  incoming_[from].push_back(std::move(letter));
}

std::optional<Letter> MpiMailbox::poll() {
  const std::lock_guard lock(mutex_);
  outgoing_.remove_if([this](Outgoing& letter) { return is_complete(letter.request); });
  begin_receiving();
  for (auto sender = incoming_.begin(); sender != incoming_.end(); ++sender) {
    std::deque<Incoming>& letters = sender->second;
    if (!is_complete(letters.front().request)) continue;
    Letter letter{sender->first, std::move(letters.front().content)};
    letters.pop_front();
    if (letters.empty()) incoming_.erase(sender);
    return letter;
  }
  return std::nullopt;
}

bool MpiMailbox::sending() const {
  const std::lock_guard lock(mutex_);
  return !outgoing_.empty();
}

bool MpiMailbox::busy() const {
  const std::lock_guard lock(mutex_);
  return !outgoing_.empty() || !incoming_.empty();
}

void MpiMailbox::finalize() {
  const std::lock_guard lock(mutex_);
  mpi_->call("MPI_Finalize");
}

}  // namespace lagline::cli
