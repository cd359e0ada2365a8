//! The seccomp filter of a traced process.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// Offsets in the kernel's `struct seccomp_data`.
const NUMBER: u32 = 0;
const ARCHITECTURE: u32 = 4;
const FIRST_ARGUMENT: u32 = 16;

const AUDIT_ARCH_X86_64: u32 = 0xc000_003e;
/// x32 calls have the architecture of x86-64, and this bit in their number.
const X32_BIT: u32 = 0x4000_0000;
/// The number with which a tracer makes the kernel skip a call, as a snapshot does.
const SKIPPED_CALL: u32 = u32::MAX;

/// The libc crate does not name these yet.
const SYS_SETXATTRAT: i64 = 463;
const SYS_REMOVEXATTRAT: i64 = 466;
const SYS_FILE_SETATTR: i64 = 469;

/// Calls that no compiler needs, and that Landlock does not govern, or not on every kernel.
const DENIED_WHEN_CONFINED: &[i64] = &[
    // The network and local services. A datagram socket of a pair can send to any path.
    libc::SYS_socket,
    libc::SYS_socketpair,
    libc::SYS_io_uring_setup,
    // A file in memory can be executed, since it has no path.
    libc::SYS_memfd_create,
    // The user's keys.
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    // Changes to a file that is not open for writing.
    libc::SYS_truncate,
    libc::SYS_chmod,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    libc::SYS_fchmodat2,
    libc::SYS_chown,
    libc::SYS_fchown,
    libc::SYS_lchown,
    libc::SYS_fchownat,
    libc::SYS_utime,
    libc::SYS_utimes,
    libc::SYS_futimesat,
    libc::SYS_utimensat,
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SYS_SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_REMOVEXATTRAT,
    SYS_FILE_SETATTR,
];

/// Stops the process at each write to standard error, and denies a confined one the calls above.
///
/// The 32-bit and x32 interfaces number their calls differently, so none of these rules would hold for them.
/// A confined process that uses one is killed. Any other may be a user's 32-bit program, and is left alone.
pub(super) fn instructions(is_confined: bool) -> Vec<sock_filter> {
    let other_interface = answer(if is_confined { libc::SECCOMP_RET_KILL_PROCESS } else { libc::SECCOMP_RET_ALLOW });
    let mut filter = vec![load(ARCHITECTURE), jump(BPF_JEQ, AUDIT_ARCH_X86_64, 1, 0), other_interface];
    filter.extend([load(NUMBER), jump(BPF_JEQ, SKIPPED_CALL, 2, 0), jump(BPF_JSET, X32_BIT, 0, 1), other_interface]);
    for &call in DENIED_WHEN_CONFINED.iter().filter(|_| is_confined) {
        filter.extend([jump(BPF_JEQ, call as u32, 0, 1), answer(libc::SECCOMP_RET_ERRNO | libc::EACCES as u32)]);
    }
    filter.extend([jump(BPF_JEQ, libc::SYS_write as u32, 0, 3), load(FIRST_ARGUMENT)]);
    filter.extend([jump(BPF_JEQ, libc::STDERR_FILENO as u32, 0, 1), answer(libc::SECCOMP_RET_TRACE)]);
    filter.push(answer(libc::SECCOMP_RET_ALLOW));
    filter
}

fn load(offset: u32) -> sock_filter {
    sock_filter { code: (BPF_LD | BPF_W | BPF_ABS) as u16, jt: 0, jf: 0, k: offset }
}

fn jump(test: u32, value: u32, skipped_if_true: u8, skipped_if_false: u8) -> sock_filter {
    sock_filter { code: (BPF_JMP | test | BPF_K) as u16, jt: skipped_if_true, jf: skipped_if_false, k: value }
}

fn answer(action: u32) -> sock_filter {
    sock_filter { code: (BPF_RET | BPF_K) as u16, jt: 0, jf: 0, k: action }
}
