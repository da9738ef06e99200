//! Keeps a daemon thread from taking the process down with it at exit.
//!
//! Before 3.14, Python ends such a thread with `pthread_exit` wherever it next wants the GIL, which
//! may be inside any Python code that we call. On glibc that unwinds the stack, and Rust's frames
//! then abort the process. So we park the thread for good instead, as Python 3.14 does.

/// Runs `work`, which may call Python. If Python ends the thread meanwhile, this never returns.
pub fn parked_at_exit<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    let _handler = glibc::ExitHandler::install();
    work()
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::cell::Cell;
    use std::ffi::{c_int, c_void};

    /// Room for a `struct _pthread_cleanup_buffer`.
    type Buffer = [usize; 4];
    type Routine = extern "C" fn(*mut c_void);

    unsafe extern "C" {
        fn _pthread_cleanup_push(buffer: *mut Buffer, routine: Routine, argument: *mut c_void);
        fn _pthread_cleanup_pop(buffer: *mut Buffer, execute: c_int);
    }

    thread_local! {
        /// glibc runs a handler whose buffer is off the stack at once, before it unwinds a frame.
        static BUFFER: Box<Cell<Buffer>> = Box::default();
        static DEPTH: Cell<usize> = const { Cell::new(0) };
    }

    extern "C" fn park(_: *mut c_void) {
        loop {
            std::thread::park();
        }
    }

    pub struct ExitHandler(*mut Buffer);

    impl ExitHandler {
        pub fn install() -> Self {
            let buffer = BUFFER.with(|buffer| buffer.as_ptr());
            if DEPTH.replace(DEPTH.get() + 1) == 0 {
                // SAFETY: the buffer lives as long as the thread, and is not in glibc's list yet.
                unsafe { _pthread_cleanup_push(buffer, park, std::ptr::null_mut()) };
            }
            Self(buffer)
        }
    }

    impl Drop for ExitHandler {
        fn drop(&mut self) {
            if DEPTH.replace(DEPTH.get() - 1) == 1 {
                // SAFETY: this thread pushed the buffer, and has not popped it.
                unsafe { _pthread_cleanup_pop(self.0, 0) };
            }
        }
    }
}
