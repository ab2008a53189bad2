// Prints, from one Python's own headers, the offsets that src/python/layout.cpp holds for it.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#define SHOW(name, type, member) printf(#name " %zu\n", offsetof(type, member))

static void show_states(void) {
  SHOW(runtime.interpreters, _PyRuntimeState, interpreters.head);
  SHOW(interpreter.next, PyInterpreterState, next);
  SHOW(interpreter.collecting, PyInterpreterState, gc.collecting);
  SHOW(gil.holder, struct _gil_runtime_state, last_holder);
  SHOW(gil.locked, struct _gil_runtime_state, locked);
  SHOW(thread.next, PyThreadState, next);
  SHOW(thread.interpreter, PyThreadState, interp);
#if PY_MINOR_VERSION <= 10
  SHOW(interpreter.threads, PyInterpreterState, tstate_head);
#else
  SHOW(interpreter.threads, PyInterpreterState, threads.head);
#endif
#if PY_MINOR_VERSION <= 11
  SHOW(runtime.gil, _PyRuntimeState, ceval.gil);
  SHOW(thread.id, PyThreadState, thread_id);
#else
  SHOW(interpreter.gil, PyInterpreterState, ceval.gil);
  SHOW(thread.id, PyThreadState, native_thread_id);
#endif
}

static void show_frames(void) {
#if PY_MINOR_VERSION <= 10
  SHOW(thread.frame, PyThreadState, frame);
  SHOW(frame.previous, PyFrameObject, f_back);
  SHOW(frame.code, PyFrameObject, f_code);
  SHOW(frame.instruction, PyFrameObject, f_lasti);
#else
  SHOW(frame.previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION == 11 || PY_MINOR_VERSION == 12
  SHOW(thread.frame, PyThreadState, cframe);
  SHOW(thread.inner_frame, _PyCFrame, current_frame);
  SHOW(frame.code, _PyInterpreterFrame, f_code);
  SHOW(frame.instruction, _PyInterpreterFrame, prev_instr);
#elif PY_MINOR_VERSION >= 13
  SHOW(thread.frame, PyThreadState, current_frame);
  SHOW(frame.code, _PyInterpreterFrame, f_executable);
  SHOW(frame.instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
  SHOW(frame.owner, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
  SHOW(frame.owner, _PyInterpreterFrame, owner);
#endif
}

static void show_objects(void) {
  SHOW(code.file, PyCodeObject, co_filename);
  SHOW(code.first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION == 9
  SHOW(code.lines, PyCodeObject, co_lnotab);
#else
  SHOW(code.lines, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
  SHOW(code.name, PyCodeObject, co_name);
#else
  SHOW(code.name, PyCodeObject, co_qualname);
  SHOW(code.instructions, PyCodeObject, co_code_adaptive);
#endif
  printf("text.ascii %zu\ntext.compact %zu\n", sizeof(PyASCIIObject),
         sizeof(PyCompactUnicodeObject));
}

int main(void) {
  show_states();
  show_frames();
  show_objects();
  return 0;
}
