// GCC's runtime runs tasks from within its barriers, and says nothing of it.
#pragma once

namespace lagline::openmp {

/// The function that the compiler made of a region or a task.
using Body = void (*)(void* data);

/// A function that runs `body` between begin_task() and end_task(), with the task's data untouched.
/// Beyond some hundreds of different bodies it is `body` itself.
Body watched_task(Body body);

}  // namespace lagline::openmp
