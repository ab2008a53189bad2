#include "recorder/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstring>

#include "format/system_files.h"

namespace lagline::recorder {
namespace {

/// Programs that only start others, or mount their containers.
constexpr std::string_view kStarters =
    "lagline,sh,bash,csh,tcsh,zsh,mpirun,mpirun.*,mpiexec,mpiexec.*,orterun,orted,prterun,prted,"
    "hydra_*_proxy,srun,salloc,sbatch,slurmstepd,aprun,jsrun,lrun,ssh,sshd,rsh,"
    "palsd,pbs_tmrsh,pbs_attach,pbsdsh,blaunch,qrsh,flux-shell,flux-broker,"
    "apptainer,singularity,starter-suid,podman,docker,runc,crun,bwrap,ch-run,enroot,enroot-*,"
    "squashfuse*,fuse-overlayfs,fuse2fs,fusermount*,gocryptfs,conmon,slirp4netns,"
    "gdb,lldb,strace,ltrace,numactl,taskset,hwloc-bind,setpriv,runuser,capsh,nsenter,unshare";

/// The same, but a user's own program may well have such a name.
constexpr std::string_view kSystemStarters =
    "env,nice,ionice,chrt,nohup,setsid,setarch,stdbuf,time,timeout,prlimit,flock,xargs,chroot,su,"
    "sudo,ip,perf,ash,dash,fish,ksh,ksh93,mksh,flux,starter";

/// What scripts call over and over.
constexpr std::string_view kSmallTools =
    "awk,gawk,mawk,basename,cat,chmod,cmp,cp,cut,date,diff,dirname,echo,egrep,expr,false,find,grep,"
    "head,hostname,id,ln,ls,make,mkdir,mktemp,mv,nproc,printf,ps,pwd,readlink,realpath,rm,rmdir,"
    "sed,seq,sleep,sort,stat,tail,tee,test,touch,tr,true,uname,uniq,wc,which,yes";

bool is_system_program(std::string_view path) {
  constexpr std::string_view kFolders[] = {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/",
                                           "/usr/lib"};
  return std::ranges::any_of(kFolders,
                             [&](std::string_view folder) { return path.starts_with(folder); });
}

/// A launcher's child is a rank, and must not go missing however little it does.
bool starts_ranks(std::string_view name) {
  constexpr std::string_view kLaunchers[] = {"mpirun", "mpiexec",    "orte",     "prte",
                                             "hydra_", "slurmstepd", "torchrun", "pt_elastic",
                                             "palsd",  "flux-shell", "jsmd"};
  return std::ranges::any_of(kLaunchers,
                             [&](std::string_view start) { return name.starts_with(start); });
}

/// By the name that the program was called by, or that of its file.
bool program_matches(const Program& program, std::string_view patterns) {
  const char* slash = std::strrchr(program.path, '/');
  for (; !patterns.empty(); patterns = format::after(patterns, ",")) {
    const std::string_view wanted = format::before(patterns, ',');
    // Every process of a job comes by here, and most patterns are plain names.
    const bool is_plain = wanted.find_first_of("*?[\\") == wanted.npos;
    char pattern[256];
    if (!is_plain) format::copy_text(wanted, pattern);
    for (const char* name : {program.name, slash != nullptr ? slash + 1 : ""}) {
      if (is_plain ? wanted == name : fnmatch(pattern, name, 0) == 0) return true;
    }
  }
  return false;
}

}  // namespace

Selection select_program(const Program& program) {
  if (program_matches(program, program.skip)) return Selection::skipped;
  if (!program.only.empty()) {
    return program_matches(program, program.only) ? Selection::kept : Selection::skipped;
  }
  // Under a debugger its times mean nothing, and a step must not lead into our code.
  const bool is_debugged = program.parent_name == "gdb" || program.parent_name.starts_with("lldb");
  if (is_debugged || program_matches(program, kStarters)) return Selection::skipped;
  if (!is_system_program(program.path)) {
    // Without /proc the parent has no name.
    return program.is_command() || program.parent_name.empty() || starts_ranks(program.parent_name)
               ? Selection::kept
               : Selection::users_own;
  }
  if (program_matches(program, kSystemStarters)) return Selection::skipped;
  if (program.is_command()) return Selection::kept;
  if (program_matches(program, kSmallTools)) return Selection::skipped;
  return starts_ranks(program.parent_name) ? Selection::kept : Selection::on_trial;
}

}  // namespace lagline::recorder
