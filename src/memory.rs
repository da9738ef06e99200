//! A failed allocation ends a Rust process, so each call first asks for all that it will need.

use crate::{Error, Result};

/// Fewer numbers than this are not worth a system call: Python itself could not go on without them.
const NEGLIGIBLE: usize = 1 << 17;

/// Fails unless the system would now grant room for this many `f64`. No page of it is touched.
pub fn require_memory(numbers: usize) -> Result<()> {
    let mut probe = Vec::<f64>::new();
    if numbers > NEGLIGIBLE && probe.try_reserve_exact(numbers).is_err() {
        return Err(Error::OutOfMemory { megabytes: numbers / (1_000_000 / size_of::<f64>()) });
    }
    // Else the compiler may drop the unused allocation, and take it to have succeeded.
    std::hint::black_box(&probe);
    Ok(())
}
