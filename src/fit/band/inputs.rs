//! What a band makes of the columns: inputs for its networks, bins for its trees, and values to
//! stand in for those that it never saw.

use super::rows::{Rows, Table};
use super::tuning::*;
use crate::data::{Binned, ByColumn, Entries, Features, SAMPLE, candidates, sorted};
use crate::{Result, Runtime};

/// The inputs, and for each column the values that stand in for a missing one.
pub fn survey(table: Table, rows: &Rows, runtime: &Runtime) -> Result<(Features, Vec<Vec<f64>>)> {
    let x = table.x.by_column(&rows.places);
    let order = sorted(rows.y.iter().take(SAMPLE).copied());
    let mut ranks =
        Vec::from_iter(rows.y.iter().map(|&y| order.partition_point(|&other| other < y) as f64));
    let mean = ranks.iter().sum::<f64>() / ranks.len() as f64;
    ranks.iter_mut().for_each(|rank| *rank -= mean);
    let columns = runtime.map(x.nanos(), table.x.width, |column| {
        let entries = x.entries(column);
        Ok((
            candidates(column, table.levels[column], &entries, &ranks),
            stand_ins(&entries, rows.len()),
        ))
    })?;
    let (found, stand_ins): (Vec<_>, _) = columns.into_iter().unzip();
    let mut found = Vec::from_iter(found.into_iter().flatten());
    // Choosing by y flatters the held-out rows, unless they are many or the choice is generous.
    let marked = found.iter().map(|each| each.marked).sum::<usize>() / rows.len();
    let most = (INPUT_VALUES / rows.len()).max(marked.clamp(INPUTS[0], INPUTS[1]));
    if found.len() > most {
        let least = sorted(found.iter().map(|each| each.strength))[found.len() - most];
        found.retain(|each| each.strength >= least);
        found.truncate(most);
    }
    let readings = Vec::from_iter(found.iter().map(|each| (each.column, each.reading)));
    Ok((
        Features::of(
            table.x,
            &rows.places,
            table.x.ranges(table.weights, runtime)?,
            &readings,
            true,
            runtime,
        )?,
        stand_ins,
    ))
}

/// Evenly spaced quantiles, or none if enough values are missing to learn what that means.
fn stand_ins(entries: &Entries, rows: usize) -> Vec<f64> {
    let missing = entries.iter().filter(|entry| entry.1.is_nan()).count();
    if missing >= LEARNED_MISSING || missing == rows {
        return Vec::new();
    }
    let present =
        sorted(entries.iter().take(SAMPLE).map(|entry| entry.1).filter(|value| !value.is_nan()));
    let zeros = (rows - entries.len()) as f64 / (rows - missing) as f64;
    let below = (1.0 - zeros) * present.partition_point(|&value| value < 0.0) as f64
        / present.len().max(1) as f64;
    let at = |share: f64| match share - below {
        past if (0.0..=zeros).contains(&past) => 0.0,
        past => {
            let share = (share - if past > 0.0 { zeros } else { 0.0 }) / (1.0 - zeros);
            present[((share * present.len() as f64) as usize).min(present.len() - 1)]
        }
    };
    let mut values =
        Vec::from_iter((0..STAND_INS).map(|k| at((k as f64 + 0.5) / STAND_INS as f64)));
    values.dedup();
    values
}

pub fn bin_columns(
    x: &ByColumn,
    levels: &[usize],
    bins: usize,
    runtime: &Runtime,
) -> Result<Vec<Binned>> {
    let rows = x.rows.len();
    let columns = runtime.map(4.0 * x.nanos(), levels.len(), |column| {
        Ok(match levels[column] {
            0 => Vec::from_iter(Binned::numbers(column, &x.entries(column), rows, bins)),
            levels => Binned::category(column, &x.entries(column), rows, levels),
        })
    })?;
    Ok(columns.into_iter().flatten().collect())
}
