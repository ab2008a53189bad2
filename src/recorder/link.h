// The process's dealings with its job's observer. It never waits for one that does not answer.
#pragma once

#include "format/board.h"
#include "recorder/recording.h"

namespace lagline::recorder {

/// The job's board on this host, which the child of a fork inherits. Opens it if need be. Returns
/// null, with errno set, if there can be none.
format::Board* join_board();
/// Null unless it has been opened.
format::Board* known_board();

/// Whether a short process may count from its first call. In a storm of them most may not, since
/// starting costs more than they take, and they start only if they last.
bool may_start_at_once(format::Board& board);

/// Whether it would say no just now.
bool is_storm(const format::Board& board);

/// Starts the observer if the host has none. `is_ending`: the process will not wait for children
/// any more. Needs the spare stack.
void summon_observer(format::Board& board, bool is_ending = false);

/// Makes sure that the observer learns of a new mapping, even if it was just closing its board.
void introduce(Recording& recording);

void wake_observer(Recording& recording);

/// Wakes the observer and waits until it has answered again. Returns false if it does not, and from
/// then on at once, until it has.
bool await_answer(Recording& recording, uint32_t answers_seen);

/// Waits, within bounds, until the observer has set this flag.
void await_flag(Recording& recording, const format::Shared<bool>& flag);

}  // namespace lagline::recorder
