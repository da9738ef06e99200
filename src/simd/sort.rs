//! Sorting and order statistics of numbers that hold no NaN.

pub fn sort(values: &mut [f64]) {
    values.sort_unstable_by(f64::total_cmp);
}

/// The value that sorting would put at `rank`. Smaller values end up before it, larger after.
pub fn select(values: &mut [f64], rank: usize) -> f64 {
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// Reorders `values`, which must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    let middle = values.len() / 2;
    let upper = select(values, middle);
    if values.len() % 2 == 1 {
        return upper;
    }
    values[..middle].iter().copied().fold(f64::NEG_INFINITY, f64::max).midpoint(upper)
}

/// The indices that sort `values`; ties keep their order.
pub fn argsort(values: &[f64], order: &mut Vec<u32>) {
    order.clear();
    order.extend(0..values.len() as u32);
    order.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
}
