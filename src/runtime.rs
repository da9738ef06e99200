//! Threads, interrupts and progress for one call.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// Work below this many nanoseconds a thread does not repay waking that thread.
const NANOS_PER_THREAD: f64 = 60_000.0;
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// How long the caller spins for its helpers before it naps instead.
const SPIN: Duration = Duration::from_micros(500);
const MAX_THREADS: usize = 256;
/// The usual stack of a calling thread, so that work that fits there fits on any.
const STACK_BYTES: usize = 8 << 20;

/// The samples of a long, plain pass between calls of [`Runtime::check`].
pub const PASS: usize = 1 << 20;

/// Gets the share of the work that is done. An error stops the run.
type Watcher<'a> = &'a (dyn Fn(f64) -> Result<()> + Sync);

/// What one call may use, and how it hears that it should stop.
///
/// No result may depend on it: split work by the problem's size, and add parts in their order.
pub struct Runtime<'a> {
    threads: OnceLock<usize>,
    watcher: Option<Watcher<'a>>,
    caller: ThreadId,
    started: Instant,
    next_poll_micros: AtomicU64,
    progress: AtomicU64,
    cancelled: AtomicBool,
    spread: AtomicBool,
    stack_bytes: AtomicUsize,
}

impl<'a> Runtime<'a> {
    /// `None` takes `RAYON_NUM_THREADS`, then `OMP_NUM_THREADS`, then the cores that we may use.
    pub fn new(threads: Option<usize>) -> Self {
        let from_variable = |name| std::env::var(name).ok()?.trim().parse().ok().filter(|&n| n > 0);
        let count = threads
            .or_else(|| from_variable("RAYON_NUM_THREADS"))
            .or_else(|| from_variable("OMP_NUM_THREADS"));
        Self {
            threads: count.map_or_else(OnceLock::new, |n| n.clamp(1, MAX_THREADS).into()),
            watcher: None,
            caller: thread::current().id(),
            started: Instant::now(),
            next_poll_micros: AtomicU64::new(POLL_INTERVAL.as_micros() as u64),
            progress: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            spread: AtomicBool::new(false),
            stack_bytes: AtomicUsize::new(STACK_BYTES),
        }
    }

    /// Has `watcher` called about 40 times a second, only ever on the thread that made `self`.
    pub fn watched_by(self, watcher: Watcher<'a>) -> Self {
        Self { watcher: Some(watcher), ..self }
    }

    /// Gives every thread that works from now on a stack of at least this size.
    pub fn require_stack(&self, bytes: usize) {
        self.stack_bytes.fetch_max(bytes, Ordering::Relaxed);
    }

    /// Fails if the run should stop. Cheap: call it from any thread, every few milliseconds.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) {
            return Err(Error::Cancelled);
        }
        let Some(watcher) = self.watcher else { return Ok(()) };
        let now = self.started.elapsed();
        if (now.as_micros() as u64) < self.next_poll_micros.load(Ordering::Relaxed)
            || thread::current().id() != self.caller
        {
            return Ok(());
        }
        self.next_poll_micros.store((now + POLL_INTERVAL).as_micros() as u64, Ordering::Relaxed);
        watcher(f64::from_bits(self.progress.load(Ordering::Relaxed)))
    }

    /// Records the share of the whole call that is done, for the watcher.
    pub fn report(&self, share: f64) {
        self.progress.store(share.to_bits(), Ordering::Relaxed);
    }

    /// The number of threads worth using for about `nanos` of serial work.
    pub fn threads_for(&self, nanos: f64) -> usize {
        let useful = (nanos / NANOS_PER_THREAD) as usize;
        if useful < 2 || self.spread.load(Ordering::Relaxed) {
            return 1;
        }
        // Asking the system reads files, so small jobs never do.
        let cores = || thread::available_parallelism().map_or(1, |n| n.get().min(MAX_THREADS));
        useful.min(*self.threads.get_or_init(cores))
    }

    /// Runs `work` on every item, on as many threads as `nanos` of serial work repay.
    ///
    /// Each thread has one element of `scratch`, which grows by `new_scratch` and can be kept
    /// for the next call. The caller works too. Inside `work`, further calls run serially.
    pub fn for_each_with<T, W: Send>(
        &self,
        nanos: f64,
        items: impl Iterator<Item = T> + Send,
        scratch: &mut Vec<W>,
        new_scratch: impl FnMut() -> W,
        work: impl Fn(&mut W, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = self.threads_for(nanos).min(items.size_hint().1.unwrap_or(usize::MAX)).max(1);
        scratch.resize_with(threads.max(scratch.len()), new_scratch);
        let (own, others) = scratch[..threads].split_first_mut().expect("at least one thread");
        let pool = || Pool::with_at_least(threads - 1, self.stack_bytes.load(Ordering::Relaxed));
        let Some(pool) = (threads > 1).then(pool).flatten() else {
            let worth_checking = nanos > NANOS_PER_THREAD;
            for item in items {
                if worth_checking {
                    self.check()?;
                }
                work(own, item)?;
            }
            return Ok(());
        };

        let queue = Mutex::new(items);
        let failure = OnceLock::new();
        let note = |outcome: Result<()>| match outcome {
            Ok(()) | Err(Error::Cancelled) => {}
            Err(error) => {
                failure.get_or_init(|| error);
                self.cancelled.store(true, Ordering::Relaxed);
            }
        };
        let drain = |scratch: &mut W| {
            let next = || queue.lock().ok()?.next();
            note(std::iter::from_fn(next).try_for_each(|item| {
                self.check()?;
                work(scratch, item)
            }));
        };
        let busy = AtomicUsize::new(others.len());
        self.spread.store(true, Ordering::Relaxed);
        pool.in_place_scope(|scope| {
            for scratch in others {
                scope.spawn(|_| {
                    let _leaving = CountDown(&busy);
                    drain(scratch);
                });
            }
            drain(own);
            // Only this thread hears Ctrl-C, so it may not block.
            let idle_since = Instant::now();
            while busy.load(Ordering::Acquire) > 0 {
                note(self.check());
                if idle_since.elapsed() < SPIN {
                    thread::yield_now()
                } else {
                    thread::sleep(SPIN / 5)
                }
            }
        });
        self.spread.store(false, Ordering::Relaxed);
        self.cancelled.store(false, Ordering::Relaxed);
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// [`Self::for_each_with`], for work that needs no scratch space.
    pub fn for_each<T>(
        &self,
        nanos: f64,
        items: impl Iterator<Item = T> + Send,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        self.for_each_with(nanos, items, &mut Vec::new(), || (), |(), item| work(item))
    }

    /// The results of `work` on `0..count`, in that order.
    pub fn map<R: Send>(
        &self,
        nanos: f64,
        count: usize,
        work: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut results: Vec<Option<R>> = (0..count).map(|_| None).collect();
        self.for_each(nanos, results.iter_mut().enumerate(), |(index, slot)| {
            *slot = Some(work(index)?);
            Ok(())
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}

/// Counts a helper out even if it panics.
struct CountDown<'a>(&'a AtomicUsize);

impl Drop for CountDown<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

/// The helpers of one calling thread. A pool shared between callers would need a lock, which a
/// fork could copy while held, and would queue one caller's fit behind another's.
struct Pool {
    process: u32,
    stack_bytes: usize,
    workers: Rc<rayon::ThreadPool>,
}

impl Pool {
    /// `None` if the system refuses more threads; the caller then works alone.
    fn with_at_least(helpers: usize, stack_bytes: usize) -> Option<Rc<rayon::ThreadPool>> {
        thread_local!(static POOL: RefCell<Option<Pool>> = const { RefCell::new(None) });
        POOL.with_borrow_mut(|slot| {
            let process = std::process::id();
            let fits = |pool: &Pool| {
                pool.process == process
                    && pool.stack_bytes >= stack_bytes
                    && pool.workers.current_num_threads() >= helpers
            };
            if !slot.as_ref().is_some_and(fits) {
                let builder = rayon::ThreadPoolBuilder::new().stack_size(stack_bytes);
                let workers = builder.num_threads(helpers).build().ok()?;
                *slot = Some(Pool { process, stack_bytes, workers: Rc::new(workers) });
            }
            slot.as_ref().map(|pool| pool.workers.clone())
        })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // A forked child has none of the threads, so it must not try to stop them.
        if self.process != std::process::id() {
            std::mem::forget(self.workers.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn map_keeps_order_on_any_thread_count() {
        for threads in 1..5 {
            let runtime = Runtime::new(Some(threads));
            let nested = |i| Ok(runtime.map(1e9, 3, |j| Ok(i * j))?.iter().sum::<usize>());
            let expected: Vec<_> = (0..100).map(|i| 3 * i).collect();
            assert_eq!(runtime.map(1e9, 100, nested).unwrap(), expected);
        }
    }

    #[test]
    fn the_watcher_stops_every_thread() {
        let watcher = |_| Err(Error::Invalid("stop".into()));
        let runtime = Runtime::new(Some(3)).watched_by(&watcher);
        let endless = |_| loop {
            runtime.check()?;
        };
        assert_eq!(runtime.for_each(1e9, 0..3, endless).unwrap_err().to_string(), "stop");
    }
}
