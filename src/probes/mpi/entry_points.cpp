// The exported symbols and their trampolines; see entry.h.

// clang-format off
#if defined(__x86_64__)

// The stubs pass their entry point in r11.
asm(R"(
  .macro lagline_mpi_stub_body offset, trampoline
    endbr64
    .if .Lpolls
      mov lagline_mpi_entry_points + \offset + 16(%rip), %r11
      test %r11, %r11
      jz 1f
      jmp *%r11
1:
    .endif
    lea lagline_mpi_entry_points + \offset(%rip), %r11
    jmp \trampoline
  .endm

  .pushsection .text
  .p2align 6
  .type lagline_mpi_from_c, @function
lagline_mpi_from_c:
  .cfi_startproc
    mov (%rsp), %r10
    sub lagline_mpi_fortran_binding(%rip), %r10
    cmp lagline_mpi_fortran_binding + 8(%rip), %r10
    jb 3f
lagline_mpi_from_fortran:
    lea 8(%rsp), %r10
    .irp register, r9, r8, rcx, rdx, rsi, rdi, r10
      push %\register
      .cfi_adjust_cfa_offset 8
    .endr
    mov (%r11), %rax
    test %rax, %rax
    jz 2f
1:  mov %r11, %rdi
    lea 8(%rsp), %rsi
    call *%rax
    .cfi_remember_state
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    ret

    .cfi_restore_state
2:  mov %r11, %rdi
    lea 8(%rsp), %rsi
    .rept 2
      push %r11
      .cfi_adjust_cfa_offset 8
    .endr
    call lagline_mpi_route
    .rept 2
      pop %r11
      .cfi_adjust_cfa_offset -8
    .endr
    test %rax, %rax
    jnz 1b
    mov %rdx, %r10
    .irp register, r11, rdi, rsi, rdx, rcx, r8, r9
      pop %\register
      .cfi_adjust_cfa_offset -8
    .endr
    jmp *%r10

3:  cmpq $0, (%r11)
    je lagline_mpi_from_fortran
    jmp *8(%r11)
  .cfi_endproc
  .size lagline_mpi_from_c, . - lagline_mpi_from_c
)");

#elif defined(__aarch64__)

// The stubs pass their entry point in x9. "hint 34" is the landing pad for indirect calls.
asm(R"(
  .macro lagline_mpi_stub_body offset, trampoline
    hint 34
    adrp x9, lagline_mpi_entry_points + \offset
    add x9, x9, :lo12:lagline_mpi_entry_points + \offset
    .if .Lpolls
      add x16, x9, 16
      ldar x16, [x16]
      cbz x16, 1f
      br x16
1:
    .endif
    b \trampoline
  .endm

  .pushsection .text
  .p2align 6
  .type lagline_mpi_from_c, %function
lagline_mpi_from_c:
  .cfi_startproc
    adrp x10, lagline_mpi_fortran_binding
    add x10, x10, :lo12:lagline_mpi_fortran_binding
    ldp x10, x11, [x10]
    sub x10, x30, x10
    cmp x10, x11
    b.lo 3f
lagline_mpi_from_fortran:
    mov x10, sp
    stp x29, x30, [sp, -96]!
    .cfi_def_cfa_offset 96
    .cfi_offset x29, -96
    .cfi_offset x30, -88
    mov x29, sp
    stp x9, x10, [sp, 16]
    stp x0, x1, [sp, 32]
    stp x2, x3, [sp, 48]
    stp x4, x5, [sp, 64]
    stp x6, x7, [sp, 80]
    ldar x16, [x9]
    cbz x16, 2f
1:  mov x0, x9
    add x1, sp, 32
    blr x16
    .cfi_remember_state
    ldp x29, x30, [sp], 96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    ret

    .cfi_restore_state
2:  mov x0, x9
    add x1, sp, 32
    bl lagline_mpi_route
    ldr x9, [sp, 16]
    mov x16, x0
    cbnz x16, 1b
    mov x16, x1
    ldp x0, x1, [sp, 32]
    ldp x2, x3, [sp, 48]
    ldp x4, x5, [sp, 64]
    ldp x6, x7, [sp, 80]
    ldp x29, x30, [sp], 96
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x16

3:  ldar x16, [x9]
    cbz x16, lagline_mpi_from_fortran
    ldr x16, [x9, 8]
    br x16
  .cfi_endproc
  .size lagline_mpi_from_c, . - lagline_mpi_from_c
)");

#endif

// A spelling's number is its value in `Spelling`. Fortran names without an underscore are left out:
// they clash with the names of C functions, such as libgcrypt's mpi_*.
asm(R"(
  .set .Lrow, 0

  .macro lagline_mpi_stub symbol, spelling, trampoline
    .p2align 4
    .globl \symbol
    .type \symbol, %function
\symbol:
    lagline_mpi_stub_body ((.Lrow*9+\spelling)*128), \trampoline
    .size \symbol, . - \symbol
  .endm

  .macro lagline_mpi_function name, lower, shape, fortran, buffer, large, pointer
    .set .Lpolls, 0
    .irp poll, kTest, kTestany, kTestall, kTestsome, kIprobe, kImprobe
      .ifc \shape,\poll
        .set .Lpolls, 1
      .endif
    .endr
    lagline_mpi_stub MPI_\name, 0, lagline_mpi_from_c
    .if \large
      lagline_mpi_stub MPI_\name\()_c, 1, lagline_mpi_from_c
      lagline_mpi_stub mpi_\lower\()_f08_large_, 6, lagline_mpi_from_fortran
    .endif
    .if \fortran
      lagline_mpi_stub mpi_\lower\()_, 2, lagline_mpi_from_fortran
      lagline_mpi_stub mpi_\lower\()__, 3, lagline_mpi_from_fortran
      lagline_mpi_stub mpi_\lower\()_f08_, 5, lagline_mpi_from_fortran
    .endif
    .if \pointer
      lagline_mpi_stub mpi_\lower\()_cptr_, 4, lagline_mpi_from_fortran
    .endif
    .if \buffer
      lagline_mpi_stub mpi_\lower\()_f08ts_, 7, lagline_mpi_from_fortran
    .endif
    .if \buffer && \large
      lagline_mpi_stub mpi_\lower\()_f08ts_large_, 8, lagline_mpi_from_fortran
    .endif
    .set .Lrow, .Lrow + 1
  .endm

  .cfi_startproc
)"

#define SPELLINGS_C "0, 0, 0, 0"
#define SPELLINGS_F "1, 0, 0, 0"
#define SPELLINGS_FP "1, 0, 0, 1"
#define SPELLINGS_FL "1, 0, 1, 0"
#define SPELLINGS_FLP "1, 0, 1, 1"
#define SPELLINGS_B "1, 1, 0, 0"
#define SPELLINGS_BL "1, 1, 1, 0"
#define MPI_FUNCTION(name, lower, spellings, arity, role, shape, at) \
  "lagline_mpi_function " #name ", " #lower ", " #shape ", " SPELLINGS_##spellings "\n"
#include "probes/mpi/functions.def"
#undef MPI_FUNCTION

R"(
  .cfi_endproc
  .popsection
)");
// clang-format on
