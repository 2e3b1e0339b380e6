//! A write to a closed connection raises SIGPIPE, which by default ends a C program.

use std::ptr::null_mut;

/// While it lives, this thread's SIGPIPE is dropped. The program's own handling stays as it is.
pub struct MutedSigpipe {
    sigpipe: libc::sigset_t,
    was_blocked: bool,
}

impl MutedSigpipe {
    /// Mutes the signal on this thread.
    pub fn start() -> Self {
        // SAFETY: zeros are a valid set, and each pointer is to a local one.
        unsafe {
            let (mut sigpipe, mut before) = std::mem::zeroed();
            libc::sigemptyset(&mut sigpipe);
            libc::sigaddset(&mut sigpipe, libc::SIGPIPE);
            libc::pthread_sigmask(libc::SIG_BLOCK, &sigpipe, &mut before);
            Self {
                sigpipe,
                was_blocked: libc::sigismember(&before, libc::SIGPIPE) == 1,
            }
        }
    }
}

impl Drop for MutedSigpipe {
    fn drop(&mut self) {
        if !self.was_blocked {
            let no_wait = libc::timespec {
                tv_sec: 0,
                tv_nsec: 0,
            };
            // SAFETY: both take null for a result that is not wanted.
            unsafe {
                libc::sigtimedwait(&self.sigpipe, null_mut(), &no_wait);
                libc::pthread_sigmask(libc::SIG_UNBLOCK, &self.sigpipe, null_mut());
            }
        }
    }
}
