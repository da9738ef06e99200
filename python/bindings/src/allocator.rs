//! Asks Linux for huge pages under large arrays, as NumPy does for its own.
//!
//! With small pages, faults and address translation take a third of a fit to a million rows.

use std::alloc::{GlobalAlloc, Layout, System};

/// A smaller block might not hold one aligned huge page.
const LARGE: usize = 4 << 20;
/// A multiple of every common page size.
const PAGE: usize = 64 << 10;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

struct HugePages;

#[allow(unsafe_code)]
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        let skipped = block.addr().next_multiple_of(PAGE) - block.addr();
        let length = (size - skipped) / PAGE * PAGE;
        // SAFETY: the range lies within the block, and this advice changes none of its contents.
        unsafe { libc::madvise(block.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
    block
}

// SAFETY: each call goes to the system's allocator unchanged, and so does its result.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        unsafe { System.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
