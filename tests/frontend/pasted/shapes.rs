// rustc --crate-type=lib --emit=llvm-ir -C opt-level=N shapes.rs
use std::sync::atomic::{AtomicU32, Ordering};

static CALLS: AtomicU32 = AtomicU32::new(5);

#[no_mangle]
pub fn pick(i: usize) -> i32 {
    [10, 20, 30][i]
}

#[no_mangle]
pub fn bump(by: u32) -> u32 {
    CALLS.fetch_add(std::hint::black_box(by), Ordering::SeqCst) + CALLS.load(Ordering::Acquire)
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
