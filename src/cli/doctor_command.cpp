// lagline doctor: what can be measured here, and how to enable the rest.
#include <fmt/format.h>

#include <algorithm>

#include "cli/extensions.h"
#include "views/views.h"

namespace lagline::cli {
namespace {

class DoctorCommand : public Command {
 public:
  DoctorCommand() {
    for (const auto& make : extensions_of<DoctorExtension>()) extensions_.push_back(make());
  }

  std::vector<Argument> arguments() override {
    std::vector<Argument> all;
    for (const auto& extension : extensions_) {
      for (Argument& argument : extension->arguments()) all.push_back(std::move(argument));
    }
    return all;
  }

  int execute() override {
    std::vector<Diagnosis> diagnoses;
    for (const auto& extension : extensions_) {
      if (extension->print_listing()) return 0;
    }
    for (const auto& extension : extensions_) {
      for (Diagnosis& diagnosis : extension->diagnose()) diagnoses.push_back(std::move(diagnosis));
    }
    // What needs the user's attention comes last, next to the prompt.
    std::stable_partition(diagnoses.begin(), diagnoses.end(),
                          [](const Diagnosis& diagnosis) { return diagnosis.available; });
    size_t width = 0;
    for (const Diagnosis& diagnosis : diagnoses) width = std::max(width, diagnosis.name.size());
    views::TextWriter out(stdout);
    for (const Diagnosis& diagnosis : diagnoses) {
      const std::string head =
          fmt::format("{:<3}  {:<{}}  ", diagnosis.available ? "yes" : "no", diagnosis.name, width);
      out.paragraph(head + diagnosis.detail, 0, views::Style::plain, head.size());
      if (!diagnosis.remedy.empty()) out.paragraph("-> " + diagnosis.remedy, head.size());
    }
    return 0;
  }

 private:
  std::vector<std::unique_ptr<DoctorExtension>> extensions_;
};

const RegisterCommand<DoctorCommand> kDoctorCommand(
    "doctor", "Say what can be measured here, and how to enable the rest",
    "Run it where the job runs, since compute nodes often differ:\n  srun -n 1 lagline doctor");

}  // namespace
}  // namespace lagline::cli
