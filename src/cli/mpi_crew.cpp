#include "cli/mpi_crew.h"

#include <condition_variable>

#include "analysis/base/work_list.h"

namespace lagline::cli {
namespace {

using analysis::Packed;

struct CrewLetter {
  enum Kind : uint8_t { hello, terms, loan, answer, pulse, farewell };

  Kind kind = pulse;
  uint32_t order = 0;
  Packed body = {};
};

Packed seal(CrewLetter letter) { return analysis::pack(letter); }

CrewLetter unseal(const Packed& content) {
  CrewLetter letter;
  analysis::unpack(content, letter);
  return letter;
}

void post(MpiMailbox& mailbox, int to, CrewLetter letter) {
  mailbox.send(to, std::make_shared<Packed>(seal(std::move(letter))));
}

/// MPI's own waiting spins, and would take a core from the work.
void rest_between_polls(const MpiMailbox& mailbox) {
  std::this_thread::sleep_for(std::chrono::microseconds(mailbox.busy() ? 50 : 1000));
}

Letter await_letter(MpiMailbox& mailbox, CrewLetter::Kind kind) {
  while (true) {
    const std::optional<Letter> letter = mailbox.poll();
    if (!letter) {
      rest_between_polls(mailbox);
    } else if (CrewLetter opened = unseal(letter->content); opened.kind == kind) {
      return {letter->from, std::move(opened.body)};
    }
  }
}

void finish_sending(MpiMailbox& mailbox) {
  while (mailbox.sending()) {
    if (!mailbox.poll()) rest_between_polls(mailbox);
  }
}

}  // namespace

MpiCrew::MpiCrew(MpiMailbox& mailbox, const Applicant& self, std::chrono::milliseconds pulse)
    : mailbox_(mailbox), members_(mailbox.size()), threads_in_all_(self.threads) {
  Applicant own = self;
  tell_all(seal({CrewLetter::hello, 0, analysis::pack(own)}));
  for (int heard = 1; heard < mailbox.size(); ++heard) {
    const Letter letter = await_letter(mailbox, CrewLetter::hello);
    Applicant other;
    analysis::unpack(letter.content, other);
    // Another build lays its values out differently.
    if (other.build != self.build) continue;
    members_[letter.from] = {letter.from, other.threads};
    threads_in_all_ += other.threads;
  }
  pulse_ = std::jthread([this, pulse](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any timer;
    try {
      while (!timer.wait_for(lock, stop, pulse, [&] { return stop.stop_requested(); })) {
        tell_all(seal({CrewLetter::pulse}));
      }
    } catch (const std::runtime_error&) {
      // The others give up in time, and rank 0 does without them.
      return;
    }
  });
}

void MpiCrew::tell_all(const Packed& letter) {
  const auto shared = std::make_shared<const Packed>(letter);
  for (int rank = 1; rank < mailbox_.size(); ++rank) mailbox_.send(rank, shared);
}

/// Loans shrink as the work runs out, so that all finish at about the same time.
void MpiCrew::lend(const Member& member, analysis::WorkList& files) {
  constexpr size_t kMostForAThread = 8;
  if (member.threads == 0) return;
  const size_t each =
      std::clamp<size_t>(files.unbegun() / (4 * threads_in_all_), 1, kMostForAThread);
  std::vector<size_t> loan = files.lend(each * member.threads);
  if (!loan.empty()) post(mailbox_, member.rank, {CrewLetter::loan, order_, analysis::pack(loan)});
}

void MpiCrew::begin(const Packed& terms, analysis::WorkList& files) {
  const auto letter = std::make_shared<const Packed>(seal({CrewLetter::terms, ++order_, terms}));
  try {
    for (const Member& member : members_) {
      if (member.threads == 0 || files.unbegun() == 0) continue;
      mailbox_.send(member.rank, letter);
      lend(member, files);
    }
    // With a second loan waiting, none is idle while its answer travels.
    for (const Member& member : members_) {
      if (files.unbegun() > threads_in_all_) lend(member, files);
    }
  } catch (const std::runtime_error&) {
    members_.assign(members_.size(), {});
  }
}

void MpiCrew::collect(analysis::WorkList& files, const std::function<void(const Packed&)>& accept) {
  try {
    while (!files.all_finished()) {
      const std::optional<Letter> letter = mailbox_.poll();
      if (!letter) {
        rest_between_polls(mailbox_);
        continue;
      }
      const CrewLetter answer = unseal(letter->content);
      if (answer.kind != CrewLetter::answer || answer.order != order_) continue;
      lend(members_[letter->from], files);
      accept(answer.body);
    }
  } catch (const std::runtime_error&) {
    // What is lent falls due, and is done here.
    members_.assign(members_.size(), {});
  }
}

void MpiCrew::dismiss() {
  pulse_ = {};
  tell_all(seal({CrewLetter::farewell}));
  for (int gone = 1; gone < mailbox_.size(); ++gone) await_letter(mailbox_, CrewLetter::farewell);
  finish_sending(mailbox_);
}

MpiCrewMember::MpiCrewMember(MpiMailbox& mailbox, const Applicant& self,
                             std::chrono::milliseconds patience)
    : mailbox_(mailbox), threads_(self.threads), patience_(patience) {
  Applicant own = self;
  post(mailbox_, 0, {CrewLetter::hello, 0, analysis::pack(own)});
  Applicant leader;
  analysis::unpack(unseal(next_letter()).body, leader);
  own_command_ = leader.command != self.command;
}

Packed MpiCrewMember::next_letter() {
  auto deadline = std::chrono::steady_clock::now() + patience_;
  while (unread_.empty() || mailbox_.sending()) {
    if (std::optional<Letter> letter = mailbox_.poll()) {
      unread_.push_back(std::move(letter->content));
      deadline = std::chrono::steady_clock::now() + patience_;
    } else if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("rank 0 no longer answers");
    } else {
      rest_between_polls(mailbox_);
    }
  }
  Packed letter = std::move(unread_.front());
  unread_.pop_front();
  return letter;
}

void MpiCrewMember::serve() {
  std::optional<analysis::HiredReader> reader;
  for (CrewLetter letter; letter.kind != CrewLetter::farewell; letter = unseal(next_letter())) {
    if (letter.kind == CrewLetter::terms) reader.emplace(letter.body, threads_);
    if (letter.kind != CrewLetter::loan || !reader) continue;
    std::vector<size_t> files;
    analysis::unpack(letter.body, files);
    post(mailbox_, 0, {CrewLetter::answer, letter.order, reader->read(files)});
  }
  post(mailbox_, 0, {CrewLetter::farewell});
  finish_sending(mailbox_);
}

}  // namespace lagline::cli
