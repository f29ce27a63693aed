//! Makes NCCL's threads sleep for a moment on a socket that has nothing to read.
//!
//! NCCL spins there, as it may with a core for each thread. On a small machine that makes connecting take seconds.

use std::ffi::{c_int, c_void};

use super::symbols::IMPORTS;

const NAP_MILLISECONDS: c_int = 1;

fn or_nap(socket: c_int, attempt: impl Fn() -> isize) -> isize {
    let result = attempt();
    if result >= 0 || std::io::Error::last_os_error().kind() != std::io::ErrorKind::WouldBlock {
        return result;
    }
    // SAFETY: it is given one entry.
    unsafe {
        libc::poll(&mut libc::pollfd { fd: socket, events: libc::POLLIN, revents: 0 }, 1, NAP_MILLISECONDS)
    };
    attempt()
}

extern "C" fn recv(socket: c_int, buffer: *mut c_void, bytes: usize, flags: c_int) -> isize {
    // SAFETY: the arguments are NCCL's, for this function.
    or_nap(socket, || unsafe { libc::recv(socket, buffer, bytes, flags) })
}

extern "C" fn recvmsg(socket: c_int, message: *mut libc::msghdr, flags: c_int) -> isize {
    // SAFETY: as above.
    or_nap(socket, || unsafe { libc::recvmsg(socket, message, flags) })
}

extern "C" fn accept(socket: c_int, address: *mut libc::sockaddr, length: *mut libc::socklen_t) -> c_int {
    // SAFETY: as above.
    or_nap(socket, || unsafe { libc::accept(socket, address, length) } as isize) as c_int
}

/// Each slot of NCCL's for one of these functions of the C library, and what to put there.
pub(super) fn replacements() -> [(usize, usize); 3] {
    [("recv", recv as *const ()), ("recvmsg", recvmsg as *const ()), ("accept", accept as *const ())]
        .map(|(name, function)| (IMPORTS[name], function as usize))
}
