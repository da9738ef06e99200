//! Readings that are held near a few set points, as a curtailed turbine's are. They shade into the
//! tail with no dip before them, but no tail crowds into a sliver of its own scale.

use crate::data::{quantile, sorted};

/// Set points are looked for among the rows this many scales out, and explain those beyond the second.
const TAIL: f64 = 2.5;
const EXPLAINED: f64 = 2.0;
/// The half widths that are tried, in scales: from the first, doubling so many times.
const WIDTHS: (f64, usize) = (0.004, 7);
/// The fewest rows at one, as a count and as one in so many of all, and how many times those beside it.
const MIN_ROWS: usize = 16;
const ONE_IN: usize = 400;
const CONTRAST: usize = 4;
const TRIES: usize = 16;

/// The range of each set point, from each row's response, error and scale. With `may_heap`, equal
/// responses are common anyway, and make none.
pub fn set_points(y: &[f64], errors: &[f64], scales: &[f64], may_heap: bool) -> Vec<[f64; 2]> {
    let far = (0..y.len()).filter(|&row| errors[row].abs() > TAIL);
    let mut tail = Vec::from_iter(far.map(|row| [y[row], scales[row]]));
    tail.sort_unstable_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    let (least, mut found) = (MIN_ROWS.max(y.len() / ONE_IN), Vec::new());
    for _ in 0..TRIES {
        let width = |&first: &usize| tail[first + least - 1][0] - tail[first][0];
        let Some(first) = (0..(tail.len() + 1).saturating_sub(least))
            .min_by(|a, b| width(a).total_cmp(&width(b)))
        else {
            break;
        };
        let crowd = &tail[first..first + least];
        let (centre, scale) =
            (crowd[least / 2][0], quantile(&sorted(crowd.iter().map(|row| row[1])), 0.75));
        let below = |value: f64| tail.partition_point(|row| row[0] < value);
        let tally = |half: f64| {
            let [a, b, c, d] = [-3.0, -1.0, 1.0, 3.0].map(|halves| below(centre + halves * half));
            (half, c - b, (b - a).max(d - c) + 1)
        };
        let tallies = (0..WIDTHS.1).map(|step| tally(scale * WIDTHS.0 * f64::from(1 << step)));
        let peaks = tallies.filter(|&(_, inside, beside)| inside >= least.max(CONTRAST * beside));
        let mut taken = first..first + least;
        if let Some((half, ..)) = peaks.max_by_key(|&(_, inside, beside)| inside - 2 * beside) {
            let range = [centre - 1.5 * half, centre + 1.5 * half];
            taken = below(range[0])..below(range[1]);
            let commonest = tail[taken.clone()].chunk_by(|a, b| a[0] == b[0]).map(<[_]>::len).max();
            found.extend((!may_heap || 2 * commonest.unwrap_or(0) < taken.len()).then_some(range));
        }
        tail.drain(taken);
    }
    found
}

/// Whether a row with this response and error is held at one of the `set_points`.
pub fn is_held(set_points: &[[f64; 2]], y: f64, error: f64) -> bool {
    error.abs() > EXPLAINED && set_points.iter().any(|&[low, high]| low <= y && y <= high)
}
